/* restore_container.c: rebuilds one container in a temporary store, and uploads its items to a
 * draft on the server, which then gets its name. */
#include "base/file.h"
#include "cli/backup/work.h"
#include "library/documents/uploader.h"

struct upload_job {
    struct work *work;
    struct restore_plan *plan;
    struct remote remote;
    struct slice database;
    struct slice name;
    const char *draft; /* NULL until there is one. */

    struct uploader uploader;
    struct arena item_arena;
    struct err refusal;
};

/* Keeps the answer in the remote's arena. */
static enum rc call(struct upload_job *job, const char *action, const char **answer,
                    struct err *err)
{
    struct arena *arena = &job->remote.arena;
    struct buffer target = {0};
    struct buffer record = {0};
    struct http_client client;
    buffer_printf(&target, "/api/restore/%s", action);
    operations_add_parameter(&target, "database", arena_copy(arena, job->database).ptr);
    operations_add_parameter(&target, "container", job->draft);
    operations_add_parameter(&target, "name", arena_copy(arena, job->name).ptr);
    resource_put(&record, job->plan->container);
    struct operations_request request = {"POST", buffer_slice(&target), buffer_slice(&record)};
    enum rc rc = operations_send(&job->remote.operations, &request, &client, err);
    if (rc == RC_OK && answer) {
        *answer = arena_copy(arena, client.parser.message.body).ptr;
    }
    http_client_close(&client);
    buffer_free(&record);
    buffer_free(&target);
    return rc;
}

static void note_refusal(void *context, uint64_t label, const struct err *cause)
{
    (void)label;
    struct upload_job *job = context;
    job->refusal = *cause;
}

static enum rc check_refusal(const struct upload_job *job, struct err *err)
{
    if (job->refusal.code == RC_OK) {
        return RC_OK;
    }
    *err = job->refusal;
    return err_wrap(err, "the server refused an item");
}

static enum rc upload_item(void *context, struct slice text, struct err *err)
{
    struct upload_job *job = context;
    struct json item;
    arena_reset(&job->item_arena, MIB);
    TRY(json_parse(text, &job->item_arena, &item, err));
    TRY(uploader_add(&job->uploader, &item, 0, err));
    TRY(check_refusal(job, err));
    return work_count(job->work, text.len, err);
}

static enum rc upload_from(struct upload_job *job, struct store *store, struct err *err)
{
    struct restore_target target = {store, EMBEDDED_RUN_BYTES};
    TRY(restore_run(job->plan, target, &job->work->watch, err));
    work_begin_stage(job->work, "Uploading", 0);
    TRY(restore_list_items(job->plan, store, upload_item, job, err));
    TRY(uploader_flush(&job->uploader, err));
    return check_refusal(job, err);
}

static enum rc upload_through(struct upload_job *job, const char *scratch, struct err *err)
{
    struct hf_account *account = NULL;
    struct store *store = NULL;
    enum rc rc = remote_open_container(&job->remote, job->database, slice_from(job->draft),
                                       &account, &job->uploader.container, err);
    if (rc == RC_OK) {
        rc = store_open_rocksdb(scratch, &store, err);
    }
    if (rc == RC_OK) {
        rc = upload_from(job, store, err);
    }
    store_close(store);
    hf_container_close(job->uploader.container);
    hf_account_close(account);
    return rc;
}

static enum rc fill_draft(struct upload_job *job, struct err *err)
{
    char *scratch = NULL;
    enum rc rc = path_make_temporary(&scratch, err);
    if (rc == RC_OK) {
        rc = upload_through(job, scratch, err);
        path_remove_tree(scratch);
    }
    free(scratch);
    return rc;
}

static enum rc run_job(struct upload_job *job, struct err *err)
{
    const struct arguments *arguments = job->work->arguments;
    TRY(remote_split_container(argument(arguments, "as"), &job->database, &job->name, err));
    TRY(remote_find(arguments, &job->remote, err));
    TRY(call(job, "begin", &job->draft, err));
    if (fill_draft(job, err) == RC_OK && call(job, "finish", NULL, err) == RC_OK) {
        return RC_OK;
    }
    struct err second;
    if (call(job, "abandon", NULL, &second) != RC_OK) {
        return err_wrap(err, "the container '%s' may be left, and can be deleted", job->draft);
    }
    return err->code;
}

enum rc restore_container(struct work *work, struct restore_plan *plan, uint64_t *item_count,
                          struct err *err)
{
    struct upload_job job = {work, plan, .uploader = {.refused = note_refusal, .context = &job}};
    enum rc rc = run_job(&job, err);
    *item_count = job.uploader.stored;
    uploader_free(&job.uploader);
    arena_free(&job.item_arena);
    arena_free(&job.remote.arena);
    return rc;
}

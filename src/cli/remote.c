#include "cli/remote.h"

#include "server/home.h"

enum {
    PATIENCE_MS = 4000 /* Enough for a cluster to take over from a node that has died. */
};

enum rc remote_locate(const struct arguments *arguments, struct remote *out, struct err *err)
{
    *out = (struct remote){.authority_file = getenv("HOLDFAST_CA_FILE")};
    const char *directory = argument(arguments, "data");
    struct slice url = slice_from(getenv("HOLDFAST_URL"));
    struct slice key = slice_from(getenv("HOLDFAST_KEY"));
    if (directory) {
        TRY(home_find_server(directory, &out->arena, &url, &key, err));
        char *path = mem_printf("%s/" HOME_AUTHORITY_FILE, directory);
        out->authority_file = arena_copy(&out->arena, slice_from(path)).ptr;
        free(path);
    } else if (url.len == 0 || key.len == 0) {
        return err_set(err, RC_USAGE, "give --data DIR, or set HOLDFAST_URL and HOLDFAST_KEY");
    }
    out->operations.key = key;
    return endpoint_parse(url, out->authority_file, &out->operations.endpoint, err);
}

enum rc remote_find(const struct arguments *arguments, struct remote *out, struct err *err)
{
    TRY(remote_locate(arguments, out, err));
    struct environment_choice choice = {
        .region = argument(arguments, "region"),
        .space = argument(arguments, "namespace"),
        .rule = argument(arguments, "rule"),
    };
    return operations_fetch_environment(&out->operations, choice, &out->arena, &out->environment,
                                        err);
}

enum rc remote_split_container(const char *operand, struct slice *database, struct slice *container,
                               struct err *err)
{
    *container = slice_from(operand);
    *database = slice_cut(container, '/');
    if (database->len == 0 || container->len == 0 || slice_has_any(*container, "/")) {
        return err_set(err, RC_USAGE, "'%s' is not of the form DB/CONTAINER", operand);
    }
    return RC_OK;
}

static enum hf_code open_account(const struct remote *remote, struct hf_account **out,
                                 struct hf_error *error)
{
    struct hf_account_options options = {
        .endpoint = json_get_string(&remote->environment, "COSMOS_ENDPOINT").ptr,
        .key = json_get_string(&remote->environment, "COSMOS_KEY").ptr,
        .stays_at_endpoint = true,
        .transport = {remote->authority_file, PATIENCE_MS, CLIENT_TIMEOUT_MS},
    };
    return hf_account_open(&options, out, error);
}

enum rc remote_open_container(struct remote *remote, struct slice database, struct slice name,
                              struct hf_account **account, struct hf_container **container,
                              struct err *err)
{
    struct hf_error cause;
    TRY(pass_back(open_account(remote, account, &cause), &cause, err));
    enum hf_code code = hf_container_open(*account, arena_copy(&remote->arena, database).ptr,
                                          arena_copy(&remote->arena, name).ptr, container, &cause);
    return pass_back(code, &cause, err);
}

enum rc remote_with_container(const struct arguments *arguments,
                              enum rc (*use)(const struct arguments *arguments,
                                             struct hf_container *container, struct err *err),
                              struct err *err)
{
    struct slice database;
    struct slice name;
    TRY(remote_split_container(arguments->operands[0], &database, &name, err));
    struct remote remote;
    struct hf_account *account = NULL;
    struct hf_container *container = NULL;
    enum rc rc = remote_find(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = remote_open_container(&remote, database, name, &account, &container, err);
    }
    if (rc == RC_OK) {
        rc = use(arguments, container, err);
    }
    hf_container_close(container);
    hf_account_close(account);
    arena_free(&remote.arena);
    return rc;
}

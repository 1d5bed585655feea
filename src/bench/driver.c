/* driver.c: creates and deletes the database, sends jobs and checks their answers. */
#include "bench/driver.h"

#include "base/clock.h"

#include <inttypes.h>

static const uint64_t SECOND_NS = SECOND_MS * MILLISECOND_NS;

struct user {
    struct http_client client;
    struct job job;
    uint64_t started_ns; /* 0 while it has no job. */
    uint64_t rows;
};

struct crowd {
    struct bench_database *database;
    const struct bench_settings *settings;
    const struct drive_plan *plan;
    struct meter *meter;
    struct user *users;
    struct pollfd *sockets;
    size_t connected;
    size_t busy;
    uint64_t jobs_made;
    uint64_t next_job_ns;
};

static enum hf_code create(struct bench_database *database,
                           const struct hf_account_options *options, struct hf_error *error)
{
    TRY_HF(hf_account_open(options, &database->account, error));
    char *name = bench_unique_name();
    if (hf_database_create(database->account, name, error) != HF_OK) {
        free(name);
        return error->code;
    }
    database->name = name;
    database->items_path = mem_printf("dbs/%s/colls/" BENCH_CONTAINER "/docs", name);
    return hf_container_create(database->account, name,
                               "{\"id\":\"" BENCH_CONTAINER
                               "\",\"partitionKey\":{\"paths\":[\"/id\"],\"version\":2}}",
                               error);
}

enum rc bench_database_create(struct bench_database *database,
                              const struct bench_settings *settings, struct err *err)
{
    *database = (struct bench_database){0};
    struct slice key = json_get_string(settings->environment, "COSMOS_KEY");
    TRY(cosmos_account_open(&database->signer,
                            json_get_string(settings->environment, "COSMOS_ENDPOINT"), key,
                            settings->authority_file, err));
    struct endpoint *endpoint = &database->signer.endpoint;
    endpoint->use_tls |= settings->force_tls;

    struct buffer url = {0};
    buffer_text(&url, endpoint->use_tls ? "https://" : "http://");
    endpoint_write_authority(&url, endpoint);
    buffer_byte(&url, '\0');
    struct hf_account_options options = {url.data, key.ptr, .stays_at_endpoint = true,
                                         .transport = bench_transport(settings)};
    struct hf_error cause;
    enum hf_code code = create(database, &options, &cause);
    buffer_free(&url);
    return pass_back(code, &cause, err);
}

enum rc bench_database_close(struct bench_database *database, enum rc outcome, struct err *err)
{
    struct hf_error cause;
    enum hf_code code =
        database->name ? hf_database_delete(database->account, database->name, &cause) : HF_OK;
    hf_account_close(database->account);
    cosmos_account_close(&database->signer);
    free(database->name);
    free(database->items_path);
    return outcome == RC_OK ? pass_back(code, &cause, err) : outcome;
}

static void send_request(struct crowd *crowd, struct user *user, struct slice continuation)
{
    const struct job *job = &user->job;
    struct cosmos_request request = {
        .kind = job->kind,
        .method = job->method,
        .path = buffer_slice(&job->path),
        .partition_key = buffer_slice(&job->partition_key),
        .continuation = continuation,
        .body = job->body.len > 0 ? buffer_slice(&job->body) : SLICE_NONE,
    };
    cosmos_request_write(&crowd->database->signer, &user->client, &request);
}

static void start_job(struct crowd *crowd, struct user *user)
{
    struct job *job = &user->job;
    job->path.len = 0;
    job->partition_key.len = 0;
    job->body.len = 0;
    job->operations = 1;
    buffer_text(&job->path, crowd->database->items_path);
    crowd->plan->make(crowd->settings, crowd->jobs_made++, job);
    send_request(crowd, user, SLICE_NONE);
    user->rows = 0;
    user->started_ns = clock_steady_ns();
    crowd->busy++;
    crowd->next_job_ns += crowd->plan->rate > 0 ? SECOND_NS / crowd->plan->rate : 0;
}

static enum rc take_answer(struct crowd *crowd, struct user *user, struct err *err)
{
    const struct http_message *response = &user->client.parser.message;
    TRY(http_client_check_status(&user->client, err));
    if (response->status == HTTP_STATUS_MULTI_STATUS) {
        return err_set(err, RC_INVALID, "part of a bulk request failed: %.*s",
                       SLICE_ARG(response->body));
    }
    if (user->job.kind == COSMOS_QUERY) {
        uint64_t rows = 0;
        slice_to_u64(http_header(response, "x-ms-item-count"), &rows);
        user->rows += rows;
        struct slice continuation = http_header(response, "x-ms-continuation");
        if (continuation.len > 0) {
            send_request(crowd, user, continuation);
            return RC_OK;
        }
    }
    if (user->job.expected_rows > 0 && user->rows != user->job.expected_rows) {
        return err_set(err, RC_INVALID, "a query gave %" PRIu64 " rows instead of %" PRIu64,
                       user->rows, user->job.expected_rows);
    }
    meter_record_many(crowd->meter, user->started_ns, user->job.operations);
    user->started_ns = 0;
    crowd->busy--;
    return RC_OK;
}

static uint64_t time_until_next_job_ns(const struct crowd *crowd)
{
    uint64_t now_ns = crowd->plan->rate > 0 ? clock_steady_ns() : NEVER;
    return max_u64(crowd->next_job_ns, now_ns) - now_ns;
}

static enum rc serve_user(struct crowd *crowd, size_t index, bool running, struct err *err)
{
    struct user *user = &crowd->users[index];
    struct pollfd *socket = &crowd->sockets[index];
    if (socket->revents != 0 && user->started_ns != 0) {
        TRY(channel_read(&user->client.channel, err));
        TRY(http_client_advance(&user->client, err));
        if (user->client.answered) {
            TRY(take_answer(crowd, user, err));
        }
    }
    if (user->started_ns == 0 && running && crowd->jobs_made < crowd->plan->max_jobs &&
        time_until_next_job_ns(crowd) == 0) {
        start_job(crowd, user);
    }
    TRY(channel_write(&user->client.channel, err));
    *socket = channel_interest(&user->client.channel);
    socket->fd = user->started_ns != 0 ? socket->fd : -1;
    return RC_OK;
}

static enum rc connect_and_run(struct crowd *crowd, struct err *err)
{
    while (crowd->connected < crowd->plan->clients) {
        struct user *user = &crowd->users[crowd->connected++];
        TRY(http_client_connect(&user->client, &crowd->database->signer.endpoint, err));
    }
    meter_start(crowd->meter, crowd->plan->label, crowd->plan->duration_ms);
    crowd->next_job_ns = clock_steady_ns();
    for (;;) {
        bool running = meter_is_running(crowd->meter);
        for (size_t i = 0; i < crowd->connected; i++) {
            TRY(serve_user(crowd, i, running, err));
        }
        bool is_pacing = running && crowd->plan->rate > 0 && crowd->busy < crowd->connected;
        if (crowd->busy == 0 && !is_pacing) {
            return RC_OK;
        }
        uint64_t wait_ns =
            is_pacing ? time_until_next_job_ns(crowd) : CLIENT_TIMEOUT_MS * MILLISECOND_NS;
        struct timespec wait = {(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)};
        if (ppoll(crowd->sockets, crowd->connected, &wait, NULL) == 0 && !is_pacing) {
            return err_set(err, RC_TIMEOUT, "the server did not answer in time");
        }
    }
}

enum rc drive(struct bench_database *database, const struct bench_settings *settings,
              const struct drive_plan *plan, struct meter *meter, struct err *err)
{
    struct crowd crowd = {
        .database = database,
        .settings = settings,
        .plan = plan,
        .meter = meter,
        .users = mem_zeroed(plan->clients, sizeof(struct user)),
        .sockets = mem_zeroed(plan->clients, sizeof(struct pollfd)),
    };
    enum rc rc = connect_and_run(&crowd, err);
    for (size_t i = 0; i < crowd.connected; i++) {
        struct user *user = &crowd.users[i];
        http_client_close(&user->client);
        buffer_free(&user->job.path);
        buffer_free(&user->job.partition_key);
        buffer_free(&user->job.body);
    }
    free(crowd.users);
    free(crowd.sockets);
    return rc;
}

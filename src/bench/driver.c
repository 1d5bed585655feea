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

/* On a connection of its own, so that it works whatever state a load has left the others in. */
static enum rc administer(struct bench_database *database, const char *method, const char *path,
                          const char *body, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, &database->account.endpoint, err);
    if (rc == RC_OK) {
        rc = cosmos_call(&database->account, &client, method, slice_from(path), slice_from(body),
                         err);
    }
    http_client_close(&client);
    return rc;
}

static enum rc create_container(struct bench_database *database, struct err *err)
{
    char *containers = mem_printf("%s/colls", database->path);
    database->items_path = mem_printf("%s/items/docs", containers);
    enum rc rc =
        administer(database, "POST", containers,
                   "{\"id\":\"items\",\"partitionKey\":{\"paths\":[\"/id\"],\"version\":2}}", err);
    free(containers);
    return rc;
}

enum rc bench_database_create(struct bench_database *database,
                              const struct bench_settings *settings, struct err *err)
{
    *database = (struct bench_database){0};
    TRY(cosmos_account_open(
        &database->account, json_get_string(settings->environment, "COSMOS_ENDPOINT"),
        json_get_string(settings->environment, "COSMOS_KEY"), settings->authority_file, err));
    database->account.endpoint.use_tls |= settings->force_tls;

    char *name = bench_unique_name();
    char *definition = mem_printf("{\"id\":\"%s\"}", name);
    enum rc rc = administer(database, "POST", "dbs", definition, err);
    if (rc == RC_OK) {
        database->path = mem_printf("dbs/%s", name);
        rc = create_container(database, err);
    }
    free(definition);
    free(name);
    return rc;
}

enum rc bench_database_close(struct bench_database *database, enum rc outcome, struct err *err)
{
    enum rc deleted = RC_OK;
    if (database->path) {
        struct err later;
        deleted =
            administer(database, "DELETE", database->path, NULL, outcome == RC_OK ? err : &later);
    }
    cosmos_account_close(&database->account);
    free(database->path);
    free(database->items_path);
    return outcome == RC_OK ? deleted : outcome;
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
    cosmos_request_write(&crowd->database->account, &user->client, &request);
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
        TRY(http_client_connect(&user->client, &crowd->database->account.endpoint, err));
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

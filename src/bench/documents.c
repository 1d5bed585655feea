/* documents.c: workloads on a container, from many connections driven by one thread. */
#include "base/clock.h"
#include "base/encoding.h"
#include "bench/workload.h"
#include "client/cosmos.h"

/* How many distinct values some of a document's properties have. */
enum {
    CATEGORIES = 100,
    TAGS = 1000,
    CITIES = 5000,
    PRICES = 100000,
    RATINGS = 5,
    GROUP_SIZE = 10
};

struct user {
    struct http_client client;
    uint64_t started_ns; /* 0 while it has no request. */
};

struct load {
    const struct bench_settings *settings;
    struct cosmos_account account;
    struct user *users;
    struct pollfd *sockets;
    size_t connected;
    char *database;
    uint64_t next_number;
    struct buffer path;
    struct buffer key;
    struct buffer body;
};

/* Writes one request. */
typedef void (*request_maker)(struct load *load, struct http_client *client);

static void write_id(struct buffer *out, uint64_t number)
{
    uint64_t halves[] = {bench_scramble(number), bench_scramble(~number)};
    uuid_encode(out, (const char *)halves);
}

static void write_choice(struct buffer *out, const char *before, uint64_t *seed, uint64_t choices)
{
    *seed = bench_scramble(*seed);
    buffer_text(out, before);
    buffer_decimal(out, *seed % choices);
}

/* A product with 15 values in it, padded to the size that was asked for. */
static void write_document(struct buffer *out, uint64_t number, size_t size)
{
    uint64_t seed = number;
    buffer_text(out, "{\"id\":\"");
    write_id(out, number);
    write_choice(out, "\",\"name\":\"product ", &seed, UINT32_MAX);
    write_choice(out, "\",\"category\":\"category ", &seed, CATEGORIES);
    buffer_text(out, "\",\"group\":");
    buffer_decimal(out, number / GROUP_SIZE);
    write_choice(out, ",\"price\":", &seed, PRICES);
    write_choice(out, ",\"rating\":", &seed, RATINGS);
    buffer_text(out, seed % 2 == 0 ? ",\"inStock\":true" : ",\"inStock\":false");
    write_choice(out, ",\"tags\":[\"tag ", &seed, TAGS);
    write_choice(out, "\",\"tag ", &seed, TAGS);
    write_choice(out, "\",\"tag ", &seed, TAGS);
    write_choice(out, "\"],\"seller\":{\"city\":\"city ", &seed, CITIES);
    write_choice(out, "\",\"number\":", &seed, UINT32_MAX);
    write_choice(out, "},\"stock\":", &seed, TAGS);
    write_choice(out, ",\"updated\":", &seed, UINT32_MAX);
    buffer_text(out, ",\"description\":\"");
    size_t used = out->len + strlen("\"}");
    bench_write_filler(out, max_u64(size, used) - used, seed);
    buffer_text(out, "\"}");
}

static void set_path(struct load *load, const char *below_database)
{
    load->path.len = 0;
    buffer_text(&load->path, "dbs/");
    buffer_text(&load->path, load->database);
    buffer_text(&load->path, below_database);
}

static void start_item_request(struct load *load, struct http_client *client, const char *method,
                               uint64_t number)
{
    cosmos_request_start(&load->account, client, method, buffer_slice(&load->path));
    load->key.len = 0;
    buffer_text(&load->key, "[\"");
    write_id(&load->key, number);
    buffer_text(&load->key, "\"]");
    http_request_header(client, "x-ms-documentdb-partitionkey", buffer_slice(&load->key));
}

static void make_insert(struct load *load, struct http_client *client)
{
    uint64_t number = load->next_number++;
    set_path(load, "/colls/items/docs");
    start_item_request(load, client, "POST", number);
    load->body.len = 0;
    write_document(&load->body, number, load->settings->size);
    http_request_end(client, buffer_slice(&load->body));
}

static void make_read(struct load *load, struct http_client *client)
{
    uint64_t number = bench_scramble(load->next_number++) % load->settings->items;
    set_path(load, "/colls/items/docs/");
    write_id(&load->path, number);
    start_item_request(load, client, "GET", number);
    http_request_end(client, SLICE_NONE);
}

static enum rc take_answer(struct user *user, struct meter *meter, struct err *err)
{
    TRY(channel_read(&user->client.channel, err));
    TRY(http_client_advance(&user->client, err));
    if (user->client.answered) {
        meter_record(meter, user->started_ns);
        user->started_ns = 0;
        return http_client_check_status(&user->client, err);
    }
    return RC_OK;
}

/* Keeps every connection busy until the time is up or `limit` requests have been made. */
static enum rc drive(struct load *load, request_maker make, uint64_t limit, struct meter *meter,
                     struct err *err)
{
    for (uint64_t made = 0;;) {
        bool running = meter_is_running(meter);
        for (size_t i = 0; i < load->connected; i++) {
            struct user *user = &load->users[i];
            if (load->sockets[i].revents != 0 && user->started_ns != 0) {
                TRY(take_answer(user, meter, err));
            }
            if (user->started_ns == 0 && running && made < limit) {
                make(load, &user->client);
                user->started_ns = clock_steady_ns();
                made++;
            }
            TRY(channel_write(&user->client.channel, err));
            load->sockets[i] = channel_interest(&user->client.channel);
            load->sockets[i].fd = user->started_ns != 0 ? load->sockets[i].fd : -1;
        }
        if (made == meter->count) {
            return RC_OK;
        }
        if (poll(load->sockets, load->connected, CLIENT_TIMEOUT_MS) == 0) {
            return err_set(err, RC_TIMEOUT, "the server did not answer in time");
        }
    }
}

static enum rc connect_all(struct load *load, struct err *err)
{
    size_t count = load->settings->clients;
    load->users = mem_zeroed(count, sizeof *load->users);
    load->sockets = mem_zeroed(count, sizeof *load->sockets);
    while (load->connected < count) {
        TRY(http_client_connect(&load->users[load->connected++].client, &load->account.endpoint,
                                err));
    }
    return RC_OK;
}

/* On a connection of its own, so that it works whatever state the load has left the others in. */
static enum rc administer(struct load *load, const char *method, struct slice body, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, &load->account.endpoint, err);
    if (rc == RC_OK) {
        rc = cosmos_call(&load->account, &client, method, buffer_slice(&load->path), body, err);
    }
    http_client_close(&client);
    return rc;
}

static enum rc measure(struct load *load, request_maker make, struct meter *meter, struct err *err)
{
    const char *label = meter->label;
    set_path(load, "/colls");
    TRY(administer(load, "POST",
                   SLICE("{\"id\":\"items\",\"partitionKey\":{\"paths\":[\"/id\"],\"version\":2}}"),
                   err));
    TRY(connect_all(load, err));
    if (make != make_insert) {
        meter_start(meter, "loading documents", NEVER);
        TRY(drive(load, make_insert, load->settings->items, meter, err));
    }
    meter_start(meter, label, load->settings->duration_ms);
    return drive(load, make, UINT64_MAX, meter, err);
}

static enum rc measure_in_new_database(struct load *load, request_maker make, struct meter *meter,
                                       struct err *err)
{
    buffer_text(&load->path, "dbs");
    buffer_printf(&load->body, "{\"id\":\"%s\"}", load->database);
    TRY(administer(load, "POST", buffer_slice(&load->body), err));
    enum rc rc = measure(load, make, meter, err);
    struct err later;
    set_path(load, "");
    enum rc deleted = administer(load, "DELETE", SLICE_NONE, rc == RC_OK ? err : &later);
    return rc == RC_OK ? deleted : rc;
}

static enum rc run(const struct bench_settings *settings, request_maker make, struct meter *meter,
                   struct err *err)
{
    struct load load = {.settings = settings, .database = bench_unique_name()};
    enum rc rc = cosmos_account_open(
        &load.account, json_get_string(settings->environment, "COSMOS_ENDPOINT"),
        json_get_string(settings->environment, "COSMOS_KEY"), settings->authority_file, err);
    load.account.endpoint.use_tls |= settings->force_tls;
    if (rc == RC_OK) {
        rc = measure_in_new_database(&load, make, meter, err);
    }
    for (size_t i = 0; i < load.connected; i++) {
        http_client_close(&load.users[i].client);
    }
    cosmos_account_close(&load.account);
    free(load.users);
    free(load.sockets);
    free(load.database);
    buffer_free(&load.path);
    buffer_free(&load.key);
    buffer_free(&load.body);
    return rc;
}

enum rc bench_read(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, make_read, meter, err);
}

enum rc bench_insert(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run(settings, make_insert, meter, err);
}

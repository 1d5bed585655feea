/* documents.c: the workloads on a container: the requests that each of them makes. */
#include "base/clock.h"
#include "bench/driver.h"
#include "bench/product.h"

#include <inttypes.h>

enum {
    LOADING_CLIENTS = 8,
    GROUPING_CLIENTS = 2,
    TOP_ROWS = 10,
    /* With this many, far more than TOP_ROWS are sure to be in the upper half of the prices. */
    ITEMS_FOR_FULL_TOP = 200,
    MAX_UNPADDED_PRODUCT_SIZE = 512
};

static uint64_t random_item(const struct bench_settings *settings, uint64_t job_number)
{
    return bench_scramble(job_number) % settings->items;
}

static void set_partition_key(struct job *job, uint64_t item)
{
    buffer_text(&job->partition_key, "[\"");
    product_write_id(&job->partition_key, item);
    buffer_text(&job->partition_key, "\"]");
}

static void address_item(struct job *job, const char *method, uint64_t item)
{
    job->method = method;
    buffer_byte(&job->path, '/');
    product_write_id(&job->path, item);
    set_partition_key(job, item);
}

static void make_read(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    address_item(job, "GET", random_item(settings, number));
}

static void make_insert(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    job->method = "POST";
    set_partition_key(job, number);
    product_write(&job->body, number, 0, settings->size);
}

static void make_replace(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    uint64_t item = random_item(settings, number);
    job->kind = COSMOS_UPSERT;
    job->method = "POST";
    set_partition_key(job, item);
    product_write(&job->body, item, number + 1, settings->size);
}

static void make_patch(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    address_item(job, "PATCH", random_item(settings, number));
    buffer_printf(&job->body,
                  "{\"operations\":[{\"op\":\"incr\",\"path\":\"/stock\",\"value\":1},"
                  "{\"op\":\"set\",\"path\":\"/price\",\"value\":%" PRIu64 "}]}",
                  bench_scramble(~number) % PRODUCT_PRICES);
}

static uint64_t items_per_bulk(const struct bench_settings *settings)
{
    size_t size = max_u64(settings->size, MAX_UNPADDED_PRODUCT_SIZE) + BULK_OPERATION_OVERHEAD;
    return max_u64(1, min_u64(BULK_MAX_OPERATIONS, BULK_MAX_SIZE / size));
}

/* Leaves out products whose number is `end` or more. */
static void make_bulk(const struct bench_settings *settings, uint64_t number, uint64_t end,
                      struct job *job)
{
    uint64_t first = number * items_per_bulk(settings);
    job->kind = COSMOS_BULK;
    job->method = "POST";
    job->operations = min_u64(items_per_bulk(settings), end - first);
    struct buffer product = {0};
    buffer_byte(&job->body, '[');
    for (uint64_t i = 0; i < job->operations; i++) {
        product.len = 0;
        product_write(&product, first + i, 0, settings->size);
        cosmos_bulk_append(&job->body, "Create", buffer_slice(&product));
    }
    buffer_byte(&job->body, ']');
    buffer_free(&product);
}

static void make_batch(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    make_bulk(settings, number, UINT64_MAX, job);
}

static void make_load(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    make_bulk(settings, number, settings->items, job);
}

/* Leaves the body open for parameters. */
static void start_query(struct job *job, const char *sql)
{
    job->kind = COSMOS_QUERY;
    job->method = "POST";
    buffer_text(&job->body, "{\"query\":");
    json_write_string(&job->body, slice_from(sql));
}

static void end_query_with(struct job *job, const char *parameter, uint64_t value)
{
    buffer_printf(&job->body, ",\"parameters\":[{\"name\":\"%s\",\"value\":%" PRIu64 "}]}",
                  parameter, value);
}

static void make_query(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    uint64_t group = random_item(settings, number) / PRODUCT_GROUP_SIZE;
    start_query(job, "SELECT * FROM c WHERE c[\"group\"] = @g");
    end_query_with(job, "@g", group);
    job->expected_rows = min_u64(PRODUCT_GROUP_SIZE, settings->items - group * PRODUCT_GROUP_SIZE);
}

static void make_top(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    start_query(job, "SELECT TOP 10 * FROM c WHERE c.price >= @lowest ORDER BY c.price");
    end_query_with(job, "@lowest", bench_scramble(number) % (PRODUCT_PRICES / 2));
    job->expected_rows = settings->items >= ITEMS_FOR_FULL_TOP ? TOP_ROWS : 0;
}

static void make_group(const struct bench_settings *settings, uint64_t number, struct job *job)
{
    (void)number;
    start_query(job, "SELECT c.category, COUNT(1) AS products, AVG(c.price) AS price FROM c "
                     "GROUP BY c.category");
    buffer_byte(&job->body, '}');
    job->expected_rows = min_u64(PRODUCT_CATEGORIES, settings->items);
}

static struct drive_plan timed_plan(const struct bench_settings *settings, job_maker make,
                                    const struct meter *meter)
{
    return (struct drive_plan){
        .make = make,
        .clients = settings->clients,
        .max_jobs = UINT64_MAX,
        .label = meter->label,
        .duration_ms = settings->duration_ms,
        .rate = settings->rate,
    };
}

enum rc bench_load_once(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    if (settings->loaded->name) {
        return RC_OK;
    }
    TRY(bench_database_create(settings->loaded, settings, err));
    uint64_t per_bulk = items_per_bulk(settings);
    struct drive_plan plan = {
        .make = make_load,
        .clients = LOADING_CLIENTS,
        .max_jobs = (settings->items + per_bulk - 1) / per_bulk,
        .label = "loading documents",
        .duration_ms = NEVER,
    };
    return drive(settings->loaded, settings, &plan, meter, err);
}

static enum rc run_on_loaded(const struct bench_settings *settings, job_maker make,
                             struct meter *meter, struct err *err)
{
    struct drive_plan plan = timed_plan(settings, make, meter);
    TRY(bench_load_once(settings, meter, err));
    return drive(settings->loaded, settings, &plan, meter, err);
}

static enum rc run_on_empty(const struct bench_settings *settings, job_maker make,
                            struct meter *meter, struct err *err)
{
    struct drive_plan plan = timed_plan(settings, make, meter);
    struct bench_database database;
    enum rc rc = bench_database_create(&database, settings, err);
    if (rc == RC_OK) {
        rc = drive(&database, settings, &plan, meter, err);
    }
    return bench_database_close(&database, rc, err);
}

enum rc bench_group(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    struct bench_settings few_clients = *settings;
    few_clients.clients = min_u64(settings->clients, GROUPING_CLIENTS);
    return run_on_loaded(&few_clients, make_group, meter, err);
}

enum rc bench_read(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_loaded(settings, make_read, meter, err);
}

enum rc bench_query(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_loaded(settings, make_query, meter, err);
}

enum rc bench_top(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_loaded(settings, make_top, meter, err);
}

enum rc bench_replace(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_loaded(settings, make_replace, meter, err);
}

enum rc bench_patch(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_loaded(settings, make_patch, meter, err);
}

enum rc bench_insert(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_empty(settings, make_insert, meter, err);
}

enum rc bench_batch(const struct bench_settings *settings, struct meter *meter, struct err *err)
{
    return run_on_empty(settings, make_batch, meter, err);
}

#include "documents/probe.h"

#include "documents/catalog/catalog.h"
#include "documents/write.h"

#define PROBE_ID "probe"

static const struct slice DEFINITION =
    SLICE_INIT("{\"id\":\"" PROBE_ID "\",\"partitionKey\":{\"paths\":[\"/id\"]}}");
static const struct slice ITEM = SLICE_INIT("{\"id\":\"" PROBE_ID "\"}");

struct resource *probe_container_new(struct documents *documents)
{
    struct resource *container = NULL;
    struct err err;
    if (resource_parse(RESOURCE_CONTAINER, DEFINITION, &container, &err) != RC_OK) {
        abort();
    }
    container->number = PROBE_CONTAINER;
    container->position = 1;
    container->ranges = range_set_new(PROBE_CONTAINER, 1);
    catalog_place_ranges(documents, container);
    return container;
}

/* The version's body is not kept. */
static enum rc perform(const struct resource *container, struct item_request request,
                       struct arena *arena, struct item_operation *operation, struct err *err)
{
    item_operation_prepare(container, &request, arena, operation);
    struct item_write write = {.container = container,
                               .range = container->ranges->ranges,
                               .operations = &operation,
                               .count = 1};
    *err = item_write_call(&write) == RC_OK ? operation->err : write.op.err;
    arena_free(&write.arena);
    return err->code;
}

static enum rc write_and_read(const struct resource *container, struct arena *arena,
                              struct err *err)
{
    struct json item;
    struct item_operation upsert;
    struct item_operation read;
    TRY(json_parse(ITEM, arena, &item, err));
    TRY(perform(container, (struct item_request){ITEM_UPSERT, .body = &item}, arena, &upsert, err));
    struct item_request reading = {ITEM_READ, &upsert.draft.partition, SLICE(PROBE_ID)};
    TRY(perform(container, reading, arena, &read, err));
    /* Another node's probe may have come in between. */
    if (read.version.position < upsert.version.position) {
        return err_set(err, RC_UNAVAILABLE, "a read gave an item as it was before a write");
    }
    return RC_OK;
}

enum rc documents_probe(struct documents *documents, struct err *err)
{
    struct arena arena = {0};
    TRY(documents_check_catalog(documents, err));
    enum rc rc = write_and_read(documents->probe, &arena, err);
    arena_free(&arena);
    return rc;
}

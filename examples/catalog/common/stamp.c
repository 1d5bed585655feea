#include "common/stamp.h"

#include "common/program.h"

#include <stdlib.h>
#include <string.h>

#define DATABASE "catalog"
#define PROBES_CONTAINER "healthProbes"

static enum hf_code open_account(struct stamp *stamp, struct hf_transport transport,
                                 struct hf_error *error)
{
    struct hf_account_options options = {.transport = transport};
    if (program_variable("COSMOS_ENDPOINT", &options.endpoint, error) != HF_OK ||
        program_variable("COSMOS_KEY", &options.key, error) != HF_OK) {
        return error->code;
    }
    return hf_account_open(&options, &stamp->account, error);
}

static bool has_key(const struct hf_container *container, const char *path)
{
    const char *first = hf_container_key_path(container, 0);
    return first && strcmp(first, path) == 0 && !hf_container_key_path(container, 1);
}

static enum hf_code open_container(struct stamp *stamp, enum kind kind, struct hf_error *error)
{
    const char *name = KINDS[kind].container;
    if (hf_container_open(stamp->account, DATABASE, name, &stamp->containers[kind], error) !=
        HF_OK) {
        return error->code;
    }

    bool may_be_by_item = kind != KIND_ITEM;
    bool is_by_item = may_be_by_item && has_key(stamp->containers[kind], "/catalogItemId");
    if (!is_by_item && !has_key(stamp->containers[kind], "/id")) {
        return hf_fail(error, HF_INVALID, "the partition key of %s must be /id%s", name,
                       may_be_by_item ? " or /catalogItemId" : "");
    }
    stamp->is_keyed_by_item[kind] = is_by_item;
    return HF_OK;
}

static enum hf_code open_namespace(struct stamp *stamp, struct hf_transport transport,
                                   struct hf_error *error)
{
    const char *connection_string;
    if (program_variable("EVENTHUBS_CONNECTION_STRING", &connection_string, error) != HF_OK) {
        return error->code;
    }
    return hf_namespace_open(connection_string, &transport, &stamp->space, error);
}

enum hf_code stamp_open(struct stamp *stamp, struct hf_transport transport, struct hf_error *error)
{
    *stamp = (struct stamp){0};
    transport.ca_file = getenv("HOLDFAST_CA_FILE");
    if (open_namespace(stamp, transport, error) != HF_OK ||
        open_account(stamp, transport, error) != HF_OK) {
        return error->code;
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (open_container(stamp, kind, error) != HF_OK) {
            return error->code;
        }
    }
    return hf_container_open(stamp->account, DATABASE, PROBES_CONTAINER, &stamp->probes, error);
}

void stamp_close(struct stamp *stamp)
{
    hf_container_close(stamp->probes);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        hf_container_close(stamp->containers[kind]);
    }
    hf_account_close(stamp->account);
    hf_namespace_close(stamp->space);
}

struct hf_value stamp_key(const struct stamp *stamp, struct reference reference)
{
    return hf_string(stamp->is_keyed_by_item[reference.kind] ? reference.item_id : reference.id);
}

/* hub.h: what a hub says of itself. These block, and retry. */
#pragma once

#include "library/error.h"

#define DEFAULT_CONSUMER_GROUP "$Default"

struct hub_description {
    uint32_t partition_count;
    uint64_t created_ms;
};

enum hf_code hub_describe(struct hf_namespace *space, const char *hub, struct hub_description *out,
                          struct hf_error *error);

/* The number that the partition's next event will have. */
enum hf_code hub_next_sequence(struct hf_namespace *space, const char *hub, uint32_t partition,
                               int64_t *out, struct hf_error *error);

/* numbered.h: hidden records that people refer to, such as conflicts. The key of each is a kind and
 * a number, whose last bits are its range's ordinal. Any thread may call; listing blocks. */
#pragma once

#include "documents/documents.h"

struct short_key numbered_name(enum key_kind kind, uint64_t number);

/* NULL if no range of the container could have it. */
struct range *numbered_range(const struct resource *container, uint64_t number);

struct numbered_scan {
    enum key_kind kind;
    uint64_t from; /* 0, or the number to go on at. */
    /* The version lasts for the call. It sets *stops to end the scan. */
    enum rc (*visit)(void *context, const struct range *range, uint64_t number,
                     const struct version *version, bool *stops, struct err *err);
    void *context;
};

/* Each range's in the order of their numbers, and one range after another. */
enum rc numbered_list_all(const struct resource *container, struct numbered_scan scan,
                          struct err *err);

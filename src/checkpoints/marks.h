/* marks.h: finds the blobs that SDKs' checkpoint stores write, in every container. Their names are
 * "host/hub/group/checkpoint/partition" and "host/hub/group/ownership/partition". */
#pragma once

#include "checkpoints/checkpoints.h"

/* Its slices last for the visit. */
struct mark {
    struct slice authority;     /* By which the consumer reached its namespace. */
    struct slice hub_and_group; /* "hub/group", in lower case. */
    uint64_t partition;
    uint64_t version;
    uint64_t written_ms;

    bool is_ownership;
    struct slice owner; /* Empty once the partition is released. */
    bool has_sequence;  /* False for a checkpoint that names no event. */
    uint64_t sequence;  /* Of the last event that was processed. */
};

/* It blocks, and reads the record of every blob. */
enum rc marks_visit(struct checkpoints *checkpoints,
                    void (*visit)(void *context, const struct mark *mark), void *context,
                    struct err *err);

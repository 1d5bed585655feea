/* marks.h: finds the blobs that SDKs' checkpoint stores write, in every container. Their names are
 * "host/hub/group/checkpoint/partition" and "host/hub/group/ownership/partition". */
#pragma once

#include "broker/namespace.h"
#include "checkpoints/checkpoints.h"

/* In a checkpoint's metadata. */
#define MARK_SEQUENCE "sequencenumber"
#define MARK_OFFSET "offset"

/* Its slices last for the visit. */
struct mark {
    struct slice path;          /* "container/name", as it is spelled. */
    struct slice record;        /* As it is stored. */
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

/* False if a blob of that name is no mark. The mark then points into `folded`. */
bool mark_read_name(struct slice name, struct buffer *folded, struct mark *mark);
void mark_read_record(const struct blob_record *record, struct mark *mark);

struct slice mark_hub(const struct mark *mark);

enum likelihood {
    IMPOSSIBLE,
    UNLIKELY,
    LIKELY,
};

/* That it is this namespace's, to go by its host. Any thread may call this and the next. */
enum likelihood mark_likelihood(const struct mark *mark, const struct namespaces *namespaces,
                                const struct namespace *space);

/* Whether that is likely, and the namespace has such a hub. */
bool mark_may_belong_to(const struct mark *mark, const struct namespaces *namespaces,
                        const struct namespace *space);

/* It blocks, and reads the record of every blob. */
enum rc marks_visit(struct checkpoints *checkpoints,
                    void (*visit)(void *context, const struct mark *mark), void *context,
                    struct err *err);

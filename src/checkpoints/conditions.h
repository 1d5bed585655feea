/* conditions.h: what a caller expects of a blob or container before it is read or changed. */
#pragma once

#include "checkpoints/record.h"

struct version_set {
    bool given;
    bool has_all;
    const uint64_t *versions;
    size_t count;
};

/* Times are compared in whole seconds, since callers are told no more of them. */
struct time_condition {
    bool given;
    uint64_t wall_ms;
};

/* Zeroed, it expects nothing. */
struct blob_conditions {
    struct version_set one_of;
    struct version_set none_of;
    struct time_condition modified_since;
    struct time_condition unmodified_since;
};

enum verdict {
    VERDICT_MET,
    VERDICT_CHANGED,   /* It is no longer the one that the caller knows. */
    VERDICT_UNCHANGED, /* It still is, and the caller wanted another. */
};

/* Here every condition counts, except that either sign of a change will do. */
enum verdict conditions_judge_read(const struct blob_conditions *conditions,
                                   const struct blob_record *record);

/* Here a version, if there is one, decides without the time. `record` is NULL if there is none. */
bool conditions_allow_write(const struct blob_conditions *conditions,
                            const struct blob_record *record);

/* ends.c: a feeder and a follower as ends that a thread can drive without knowing which it has. */
#include "replication/link.h"

#define DEFINE_END(type, is_feeder)                                                                \
    static enum rc type##_takes(void *machine, struct slice bytes, struct err *err)                \
    {                                                                                              \
        return type##_take(machine, bytes, err);                                                   \
    }                                                                                              \
    static enum rc type##_works(void *machine, uint64_t now_ms, uint64_t *due_ms, struct err *err) \
    {                                                                                              \
        return type##_work(machine, now_ms, due_ms, err);                                          \
    }                                                                                              \
    static bool type##_ends(void *machine)                                                         \
    {                                                                                              \
        return type##_end(machine);                                                                \
    }                                                                                              \
    struct link_end type##_as_end(struct type *(type))                                             \
    {                                                                                              \
        return (struct link_end){(type), type##_takes, type##_works, type##_ends, (is_feeder)};    \
    }

DEFINE_END(feeder, true)
DEFINE_END(follower, false)

/* work.h: what one run of a handler has read and staged. Private to this folder. */
#pragma once

#include "library/processor/processor.h"

enum {
    UUID_TEXT_SIZE = 37,
    MAX_WRITES = MAX_OPERATIONS - 1, /* One more may be needed to carry the marker. */
    MAX_RECORDS = 100
};

/* What follows from a message's id and its processor's name, and so is the same at each delivery.
 */
struct identity {
    char marker[UUID_TEXT_SIZE];
    char item_id[UUID_TEXT_SIZE];
};

struct identity identity_of(const char *processor_name, const struct received *received,
                            struct slice partition);

struct hf_work {
    struct hf_processor *processor;
    const struct identity *identity;
    struct arena arena;

    struct hf_container *container; /* NULL until it has begun. */
    struct slice key;
    bool relays;

    struct buffer seen;    /* Of struct stored_item: all that have been read. */
    struct buffer writes;  /* Of struct operation. */
    struct buffer records; /* Of struct json. */
    bool has_failed;       /* Then it is never committed, whatever the handler returns. */
    struct hf_error failure;

    bool has_lost_race; /* Its failure only means that the handler should be run again. */
};

void work_free(struct hf_work *work);

static inline size_t work_write_count(const struct hf_work *work)
{
    return work->writes.len / sizeof(struct operation);
}

static inline size_t work_record_count(const struct hf_work *work)
{
    return work->records.len / sizeof(struct json);
}

/* False if it has not been read. */
bool work_recall(const struct hf_work *work, struct slice id, struct stored_item *out);

/* Reads the item, once for the work. If that has the marker, its records are sent and the result
 * is HF_REPEATED. */
enum hf_code work_see(struct hf_work *work, struct slice id, struct stored_item *out,
                      struct hf_error *error);

/* Without the relay: does as work_see if any item of the partition has the marker. */
enum hf_code work_look_in_items(struct hf_work *work, struct hf_error *error);

/* Asks the store afresh whether the message has been handled: HF_REPEATED if so, and HF_OK if not.
 */
enum hf_code work_look_for_marker(struct hf_work *work, struct hf_error *error);

/* From commit.c. */
enum hf_code work_commit(struct hf_work *work, struct hf_error *error);

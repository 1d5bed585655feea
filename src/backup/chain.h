/* chain.h: adds backups to a series. It knows where the last one ended, and when the next should be
 * a full one. These calls block. */
#pragma once

#include "backup/series.h"

struct chain {
    struct series *series;
    struct backup_summary last; /* Without its parts. Zeroed if there is none to go on from. */
    uint64_t last_id;
    struct part_set ends;

    /* Since the last full backup. */
    uint64_t full_taken_ms;
    uint64_t full_bytes;
    uint64_t later_bytes;
    uint64_t later_count;
};

/* Reads the latest backups. If they are damaged it fails, unless the next is to be full. Call
 * chain_free whatever the result. */
enum rc chain_open(struct chain *chain, struct series *series, bool wants_full, struct err *err);
void chain_free(struct chain *chain);

/* Whether a restore would be much quicker from a new full backup, or the last is older than that.
 */
bool chain_needs_full(const struct chain *chain, uint64_t now_ms, uint64_t max_age_ms);

/* Appends the order for the next backup. */
void chain_put_order(const struct chain *chain, bool is_full, struct buffer *out);

/* Completes the summary that the server gave, finishes the draft with it and adds that. */
enum rc chain_add(struct chain *chain, struct backup_writer *draft, struct backup_summary *summary,
                  struct err *err);

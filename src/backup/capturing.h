/* capturing.h: a capture that is under way. Private to this folder. */
#pragma once

#include "backup/capture.h"

struct capture {
    const struct capture_order *order;
    struct store *store;
    struct part_set previous;
    struct arena arena;

    struct buffer shards; /* Of numbers: all that it reads, the catalog's first. */
    struct store_snapshot *sources;
    struct store_snapshot *destinations; /* The same, where there is one store. */
    uint64_t touch_at_ms;

    struct page_writer writer;
    struct buffer parts;
    uint64_t bytes;
    struct err failure; /* Set by visitors, which stop their scans. */
};

/* capture.c */
struct store_snapshot *capture_snapshot_of(const struct capture *capture, uint32_t shard);

/* Adds a part to the summary, once its records have been written. */
void capture_add_part(struct capture *capture, struct backup_part part);

/* Call after each record. False if the capture has failed. */
bool capture_go_on(struct capture *capture);

/* The outcome of a scan whose visitor may have failed. */
enum rc capture_outcome(struct capture *capture, enum rc rc, struct err *err);

enum rc capture_rows(struct capture *capture, enum family family, struct key_span span,
                     struct err *err);

/* capture_shard.c */
enum rc capture_shard(struct capture *capture, uint32_t shard, struct err *err);

/* capture_ranges.c */
enum rc capture_ranges(struct capture *capture, uint64_t now_ms, struct err *err);

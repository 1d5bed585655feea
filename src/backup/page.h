/* page.h: a backup as a stream of records, cut into pages. One thread uses a writer or a reader.
 * The catalog comes first, then the other shards, and then the ranges. */
#pragma once

#include "backup/summary.h"

/* These values are stored. */
enum record_kind {
    RECORD_PART, /* The records up to the next of these are that part's. */
    RECORD_ROW,
    RECORD_DELETION,
    RECORD_CLEARING,
    RECORD_KINDS
};

/* Among a range's writes, a row's key is its commit's time and first position, 8 bytes each, and
 * its value is a PIECE_WRITE. */
struct backup_record {
    enum record_kind kind;
    enum part_kind part_kind;
    struct range_id id;
    enum family family;
    struct slice key;
    struct slice value; /* For a clearing, the end of the span. */
};

/* A key is written as what it adds to the one before, within a page. */
struct last_key {
    size_t len;
    char bytes[STORE_MAX_KEY_SIZE];
};

/* Zeroed, it is ready. */
struct page_writer {
    struct buffer page;
    struct last_key last;
};

void page_put_part(struct page_writer *writer, enum part_kind kind, struct range_id id);

/* An absent value deletes the key. */
void page_put_row(struct page_writer *writer, enum family family, struct slice key,
                  struct slice value);

void page_put_clearing(struct page_writer *writer, enum family family, struct key_span span);

/* The caller owns the page. The writer begins another. */
struct buffer page_finish(struct page_writer *writer);

/* Zeroed, it is ready. It remembers the part from one page to the next. */
struct page_reader {
    struct reader page;
    struct last_key last;
    struct backup_record record;
};

/* Borrows the page. */
void page_open(struct page_reader *reader, struct slice page);

/* Leaves the next record in the reader, until the next call. False at the page's end, and if
 * page.failed is set. */
bool page_take(struct page_reader *reader);

/* For all but the record of a part. */
void record_apply(const struct backup_record *record, struct batch *batch);

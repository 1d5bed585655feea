/* file.h: one backup as a file: a header, its pages, its summary, and where that begins.
 * Each page is compressed and sealed. Every failure names the file. These calls block. */
#pragma once

#include "backup/page.h"
#include "backup/seal.h"

#include <stdio.h>
#include <zstd.h>

struct backup_writer {
    const char *path; /* Borrowed. */
    FILE *stream;
    uint64_t size;
    struct seal seal;
    ZSTD_CCtx *compressor;
    struct buffer block;
};

/* Replaces any such file. Call backup_writer_close whatever the result. */
enum rc backup_writer_open(struct backup_writer *writer, const char *path, struct slice secret,
                           struct err *err);
enum rc backup_writer_add(struct backup_writer *writer, struct slice page, struct err *err);

/* The file's contents are durable on return. */
enum rc backup_writer_finish(struct backup_writer *writer, const struct backup_summary *summary,
                             struct err *err);
void backup_writer_close(struct backup_writer *writer);

/* Told of the bytes of each block that is read. A failure ends the reading. */
struct read_meter {
    enum rc (*count)(struct read_meter *meter, uint64_t bytes, struct err *err);
};

struct backup_reader {
    const char *path;         /* Borrowed. */
    struct read_meter *meter; /* May be NULL. */
    int fd;
    struct seal seal;
    struct backup_summary summary; /* It lives in the arena. */
    struct arena arena;

    uint64_t offset;
    uint64_t summary_offset;
    ZSTD_DCtx *decompressor;
    struct buffer block;
    struct buffer page;
    struct page_reader records;
};

/* Checks the header and the summary. Call backup_reader_close whatever the result. */
enum rc backup_reader_open(struct backup_reader *reader, const char *path, struct slice secret,
                           struct err *err);

/* Checks the seal of every page that has not been read. */
enum rc backup_reader_check(struct backup_reader *reader, struct err *err);

/* The record lasts until the next call, and is NULL after the last. */
enum rc backup_reader_next(struct backup_reader *reader, const struct backup_record **out,
                           struct err *err);
void backup_reader_close(struct backup_reader *reader);

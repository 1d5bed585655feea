/* series.h: a directory of one region's backups. These calls block.
 *
 *     00000001-20270104T220000.000Z.full    a backup that needs no other
 *     00000002-20270104T230000.000Z.more    one that goes on from the file before
 *     index                                 the first and last numbers, so that a loss shows
 *     unfinished                            the one that is being written */
#pragma once

#include "backup/file.h"

struct series_file {
    uint64_t number;
    uint64_t taken_ms;
    bool is_full;
    uint64_t size;
    char *path;
};

struct series {
    const char *directory; /* These two are borrowed. */
    struct slice secret;
    int lock;

    struct series_file *files; /* By number. */
    size_t count;

    /* A file may be ahead of the index, and never behind it. */
    uint64_t first_number;
    uint64_t last_number;
    struct err index_fault;
};

/* Call series_close whatever the result. To read, it must have a backup. */
enum rc series_open(struct series *series, const char *directory, struct slice secret,
                    struct err *err);

/* Makes the directory if need be, and keeps other writers out. Refuses one with other files. */
enum rc series_open_to_write(struct series *series, const char *directory, struct slice secret,
                             struct err *err);
void series_close(struct series *series);

/* Fails if the latest backup may be missing; or, for the second, the earliest. */
enum rc series_check_end(const struct series *series, struct err *err);
enum rc series_check_start(const struct series *series, struct err *err);

/* The place of the last full backup up to this one. */
enum rc series_find_full(const struct series *series, size_t place, size_t *out, struct err *err);

/* Opens a file, and checks that it is what its name says. Close the reader whatever the result. */
enum rc series_read(const struct series *series, size_t place, struct backup_reader *reader,
                    struct err *err);

/* Calls `visit` with each file from `first` through `last`, which must follow one another. */
struct series_walk {
    size_t first;
    size_t last;
    enum rc (*visit)(void *context, size_t place, struct backup_reader *reader, struct err *err);
    void *context;
    struct read_meter *meter; /* May be NULL. */
};

enum rc series_walk(const struct series *series, struct series_walk walk, struct err *err);

uint64_t series_size(const struct series *series, size_t first, size_t last);

/* Where to write the next backup. Release with free(). */
char *series_draft_path(const struct series *series);

/* Gives the finished draft its name. */
enum rc series_add(struct series *series, const struct backup_summary *summary, uint64_t size,
                   struct err *err);

/* Removes the backups that no moment from this time on needs, and gives how many. */
enum rc series_prune(struct series *series, uint64_t oldest_ms, size_t *removed, struct err *err);

/* shelf.h: the directory that holds one server's copies. Only its owner can read what is in it.
 * A container's files begin with a hash of its name:
 *
 *     HASH.name     DB/CONTAINER, while the container is chosen
 *     HASH.duckdb   its copy, beside which DuckDB keeps HASH.duckdb.wal
 *     HASH.lock     empty, and never removed, so that all processes lock the same file
 *     scratch-N/    what does not fit in the memory of one running process */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* Of containers, each as DB/CONTAINER and ending in NUL. A zeroed list is empty. */
struct names {
    struct slice *list;
    size_t count;
};

/* Keeps the name in the arena. */
void names_add(struct names *names, struct arena *arena, struct slice name);
void names_sort(struct names *names);

/* The list must be sorted. */
bool names_have(const struct names *names, struct slice name);

struct shelf {
    char *path;
    char *scratch;
    int scratch_lock;
};

/* Creates it if need be, and sets the process's umask. Call shelf_close whatever the result. */
enum rc shelf_open(struct shelf *shelf, const char *path, struct err *err);
void shelf_close(struct shelf *shelf);

/* Release with free(). */
char *shelf_file(const struct shelf *shelf, struct slice name, const char *suffix);

/* The chosen containers, sorted and in the arena. */
enum rc shelf_list(const struct shelf *shelf, struct arena *arena, struct names *out,
                   struct err *err);

/* A lock file has any number of locks, which end with the process or when the file is closed. */
enum rc lock_file_open(const char *path, int *file, struct err *err);

enum lock_mode {
    LOCK_MODE_NONE,
    LOCK_MODE_SHARED,
    LOCK_MODE_EXCLUSIVE
};

/* Changes how one is held, in a single step. RC_EXISTS if others hold it and it may not wait. */
enum rc lock_set(int file, unsigned number, enum lock_mode mode, bool may_wait, struct err *err);

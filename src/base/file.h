/* file.h: small files that only their owner may read. These calls block. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the contents to `out`. RC_NOT_FOUND if there is no such file. */
enum rc file_read(const char *path, struct buffer *out, struct err *err);

/* The same, but a longer file is RC_TOO_BIG, and NULL stands for standard input. */
enum rc file_read_up_to(const char *path, size_t max_size, struct buffer *out, struct err *err);

/* After a crash the file is either as it was or whole. Durable on return. */
enum rc file_replace(const char *path, struct slice contents, struct err *err);

/* Gives a file that has been synced its final name. Durable on return. */
enum rc file_rename(const char *draft, const char *path, struct err *err);

/* Durable on return. */
enum rc file_remove(const char *path, struct err *err);

/* Makes the directory and any missing parents, durably. */
enum rc path_make_directory(const char *path, struct err *err);

/* Makes one in TMPDIR. The caller removes it, and frees the path whatever the result. */
enum rc path_make_temporary(char **path, struct err *err);

/* Removes the directory and everything in it, as far as it can. */
void path_remove_tree(const char *path);

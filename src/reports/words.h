/* words.h: the names in a report's SQL, found without parsing it. They choose which containers are
 * copied, and which of several spellings a column gets. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

/* A name, or a string that stands for one, as in seller['city']. */
struct word {
    struct slice name;    /* Without its quotes. */
    struct slice written; /* In the statement. */
    bool follows_dot;     /* Which itself follows the word before. */
};

struct words {
    struct slice statement; /* Without a final semicolon. */
    struct word *list;
    size_t count;
};

/* Refuses more than one statement. The result borrows the SQL, and lives in the arena. */
enum rc words_find(struct slice sql, struct arena *arena, struct words *out, struct err *err);

/* Whether one is spelled just so, and whether one is but for case, as DuckDB compares names. */
bool words_spell(const struct words *words, struct slice name);
bool words_mention(const struct words *words, struct slice name);

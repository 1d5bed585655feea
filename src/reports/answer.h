/* answer.h: one report, from its SQL to its rows. */
#pragma once

#include "reports/copy.h"
#include "reports/tables.h"

/* Zero it and set the first three members. Call answer_free whatever happens. */
struct answer {
    struct workshop *workshop;
    struct slice sql;
    bool is_as_is; /* It does not catch up, and can do without the server. */

    struct tables tables;
    struct copy **copies; /* One for each table. */
    bool has_mixed;       /* These two as in a view, but of all its tables. */
    struct slice mixed_name;
    struct arena arena;
};

/* Holds the copies that the SQL names, and makes their views. */
enum rc answer_prepare(struct answer *answer, struct err *err);

/* Given an array, which lasts for the call. */
typedef enum rc (*rows_taker)(void *context, const struct json *rows, struct err *err);

/* Call one of these, once. The first releases the copies before any row is taken. */
enum rc answer_in_rows(struct answer *answer, rows_taker take, void *context, struct err *err);
enum rc answer_in_parquet(struct answer *answer, int file, struct err *err);

/* First commits the changes that were kept beside the copies, where nobody is reading. */
void answer_free(struct answer *answer);

/* postgres_text.h: SQL that is put together as text, and rows that come back as text.
 * Only numbers and names of Holdfast's own making may be formatted into it. Private to this folder.
 */
#pragma once

#include "store/postgres_link.h"

/* Statements that are sent together are one transaction. */
PRINTF_LIKE(3) enum rc pg_tell(struct pg_link *link, struct err *err, const char *format, ...);

/* The caller clears *result, which has the last statement's rows. */
PRINTF_LIKE(4)
enum rc pg_ask(struct pg_link *link, PGresult **result, struct err *err, const char *format, ...);

/* The first field of the last statement's first row; 0 if there is none, or it is NULL. */
PRINTF_LIKE(4)
enum rc pg_ask_number(struct pg_link *link, uint64_t *out, struct err *err, const char *format,
                      ...);

/* 0 for NULL. */
uint64_t pg_text_number(const PGresult *result, int row, int column);
bool pg_text_is_true(const PGresult *result, int row, int column);

/* An array, such as "{1,2}". The caller frees it. */
char *pg_number_list(const uint32_t *numbers, size_t count);

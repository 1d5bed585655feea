/* check.h: cmocka, and assertions about slices and errors. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define UNUSED __attribute__((unused))

/* Where calls under assert_ok and assert_fails put their error. Each thread has its own. */
extern _Thread_local struct err test_err;

#define assert_ok(call) check_outcome((call), RC_OK, "", __FILE__, __LINE__)

/* The call gives this code, and an error text that contains `words`. */
#define assert_fails(call, code, words) check_outcome((call), (code), (words), __FILE__, __LINE__)

/* An absent slice differs from an empty one. */
#define assert_slice_equal(found, expected) check_slice((found), (expected), __FILE__, __LINE__)
#define assert_slice_is(found, text) assert_slice_equal((found), slice_from(text))

#define assert_contains(text, words) check_contains((text), (words), __FILE__, __LINE__)

void check_outcome(enum rc found, enum rc expected, const char *words, const char *file, int line);
void check_slice(struct slice found, struct slice expected, const char *file, int line);
void check_contains(struct slice text, const char *words, const char *file, int line);

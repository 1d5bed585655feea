/* vector.h: a set of writes to one range, as the highest number of each origin.
 * A vector is its own stored form: a slice is one to read, and a buffer one to change. Empty, it
 * covers nothing. */
#pragma once

#include "documents/version.h"

/* Covers whatever an origin may yet write. */
#define VECTOR_ALL_NUMBERS ((uint64_t)INT64_MAX)

size_t vector_count(struct slice vector);
struct version_name vector_entry(struct slice vector, size_t place);

bool vector_covers(struct slice vector, struct version_name name);
bool vector_includes(struct slice vector, struct slice other);

/* Among the origins of one member; 0 if it has none. */
uint64_t vector_highest(struct slice vector, uint32_t member);

void vector_raise(struct buffer *vector, struct version_name name);

/* `other` must not point into the vector. */
void vector_join(struct buffer *vector, struct slice other);

/* Keeps a vector short however often regions restart. Where a member has more than `kept_apart`
 * origins, its oldest entry comes to stand for all that the member wrote up to that number. That is
 * true only once no region can still have such a write that this one lacks, of which
 * `is_everywhere` is the judge. */
void vector_fold(struct buffer *vector, size_t kept_apart,
                 bool (*is_everywhere)(const void *context, struct version_name name),
                 const void *context);

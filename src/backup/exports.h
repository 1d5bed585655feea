/* exports.h: the backups that a node is giving out. Each is read on a thread of its own, at a low
 * priority, a few pages ahead of whoever fetches them. Any thread may call. */
#pragma once

#include "backup/capture.h"

struct exports;

/* Borrows the documents. */
struct exports *exports_new(struct documents *documents, bool has_several_stores);

/* Abandons those that are under way. Call once no other call can be. Accepts NULL. */
void exports_free(struct exports *exports);

/* Takes an encoded summary as its order. */
enum rc exports_begin(struct exports *exports, struct slice order, uint64_t *id, struct err *err);

/* These values go over the network. */
enum export_answer {
    EXPORT_PENDING = 'w', /* Ask again. */
    EXPORT_PAGE = 'p',
    EXPORT_SUMMARY = 's' /* The last. */
};

/* Appends an export_answer as a byte, and what it names. It waits briefly. Pages are numbered from
 * 0 and given once, so that none can go missing unnoticed. */
enum rc exports_fetch(struct exports *exports, uint64_t id, uint64_t page, struct buffer *out,
                      struct err *err);

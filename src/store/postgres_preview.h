/* postgres_preview.h: short spans of the index that a snapshot has fetched ahead, many in one
 * statement. A zeroed preview is empty. Private to this folder. One thread uses it at a time. */
#pragma once

#include "store/postgres_link.h"
#include "store/store.h"

struct pg_preview {
    struct arena arena;
    struct map spans; /* By their first keys. */
};

/* The link must be in the snapshot's transaction. It passes over spans that it has tried before,
 * and over all once it holds its fill. */
enum rc pg_preview_fetch(struct pg_preview *preview, struct pg_link *link,
                         const struct key_span *spans, size_t count, struct err *err);

/* Makes the scan and returns true, if it holds the whole span. */
bool pg_preview_scan(const struct pg_preview *preview, const struct store_scan *scan);

void pg_preview_free(struct pg_preview *preview);

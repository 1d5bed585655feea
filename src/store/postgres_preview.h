/* postgres_preview.h: the first rows of spans of the index, which a snapshot has fetched ahead,
 * many in one statement. A zeroed preview is empty. Private to this folder. One thread uses it at a
 * time. */
#pragma once

#include "store/postgres_database.h"

struct pg_preview {
    struct arena arena;
    struct map spans; /* By their first keys. */
};

/* The link must be in the snapshot's transaction. It passes over spans that it has tried in that
 * direction, and over all once it holds its fill. */
enum rc pg_preview_fetch(struct pg_preview *preview, struct pg_link *link,
                         struct store_preview wanted, struct err *err);

/* Takes a scan's first page from the rows that it holds, if it holds any. */
void pg_preview_scan(const struct pg_preview *preview, struct pg_page *page);

void pg_preview_free(struct pg_preview *preview);

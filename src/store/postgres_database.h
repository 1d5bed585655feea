/* postgres_database.h: the statements that read and write shards in one PostgreSQL database.
 * Each finds out for itself, in the snapshot that it reads or under the lock that it writes by,
 * whether the database still has the shard. So a node with an old idea of a shard's place can
 * neither read nor write an old copy. Private to this folder. Any thread may call. */
#pragma once

#include "store/postgres_link.h"
#include "store/store.h"

/* What these calls give, having done nothing, if a shard is being moved or has been. */
static const enum rc PG_ELSEWHERE = RC_NOT_FOUND;

/* The texts of the statements, which must outlive every link that has run one. */
struct pg_statements;

struct pg_statements *pg_statements_new(void);
void pg_statements_free(struct pg_statements *statements);

/* A link for the length of a call. */
struct pg_access {
    const struct pg_statements *statements;
    struct pg_link *link;
};

enum rc pg_claim(struct pg_access access, struct store_lease *lease, struct err *err);

enum rc pg_commit(struct pg_access access, const struct store_lease *lease,
                  const struct batch *batch, struct err *err);

/* Leaves the link in a transaction that shows the shards as they are now, until pg_snapshot_end.
 * Call that whatever the result. */
enum rc pg_snapshot_begin(struct pg_link *link, const uint32_t *shards, size_t count,
                          struct err *err);
void pg_snapshot_end(struct pg_link *link);

/* A durable commit that changes no row, and so proves that all earlier ones are durable. */
enum rc pg_settle(struct pg_link *link, struct err *err);

/* Clears in `out` the spans that have yet to be swept. */
enum rc pg_list_discards(struct pg_link *link, uint32_t shard, struct batch *out, struct err *err);

enum rc pg_get(struct pg_access access, const struct store_get *request, struct err *err);

struct pg_page {
    const struct store_scan *request;
    size_t max_rows;
    size_t max_bytes;
    /* The bound that moves: the span's first key or, going down, its end. */
    struct buffer from;
    bool is_last;
};

/* Visits one page, and moves `from` past it. */
enum rc pg_scan_page(struct pg_access access, struct pg_page *page, struct err *err);

/* Has the next page start with what follows this key. */
void pg_page_go_past(struct pg_page *page, struct slice key);

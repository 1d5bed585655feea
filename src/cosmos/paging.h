/* paging.h: what queries, listings and the change feed have in common. Private to this folder. */
#pragma once

#include "cosmos/call.h"
#include "documents/search/search.h"

/* A page with the request's size and continuation, whose rows go into the answer's body. */
struct paging {
    struct query_page page;
    uint64_t started_ns;
    uint64_t pause_at_ms; /* Since it started; 0 until that is decided. */
    struct json request;  /* A query's body; undefined for a listing. */
    struct query *query;
};

enum rc paging_start(struct call *call, struct paging *paging);

/* Compiles the request's query, or one for everything if it is a listing. */
enum rc paging_compile(struct call *call, struct paging *paging);

/* From the request's partition key, range and effective keys, each of which may be left out. */
enum rc call_scope(struct call *call, struct scope *out);

/* Answers a query or a listing of anything but items. The source's context is the call. */
typedef enum rc (*listing_source)(void *call, struct slice from, size_t expected,
                                  source_visitor visit, void *visitor, struct err *err);
enum rc call_list(struct call *call, const char *name, listing_source visit);

/* A feed's body is opened, given its rows, and closed. `owner` may be NULL. */
void feed_open(struct call *call, const struct resource *owner, const char *name);

/* Closes the feed and starts the answer, to which the caller may add headers. */
void feed_reply(struct call *call, unsigned status, size_t count, struct slice continuation);

/* Appends a place as the quoted hexadecimal of an effective key; an absent one is the end, "FF". */
void write_effective_key(struct buffer *out, struct slice place);

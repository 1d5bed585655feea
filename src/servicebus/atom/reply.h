/* reply.h: the entries, feeds and errors that answer a call. They are built in the exchange's body.
 */
#pragma once

#include "servicebus/atom/call.h"

struct entry_head {
    struct entity_name entity;
    struct slice part; /* Absent unless it is about one of that entity's rules or partitions. */
    struct slice title;
    uint64_t created_ms;
    uint64_t updated_ms;
};

/* The description goes between the two. */
void atom_open_entry(const struct atom_call *call, const struct entry_head *head);
void atom_close_entry(const struct atom_call *call);

/* Reads $skip and $top. */
enum rc atom_read_page(const struct atom_call *call, struct page *out, struct err *err);

/* The entries follow. `page` is NULL for a feed that is not part of a list. */
void atom_open_feed(const struct atom_call *call, const char *title, const struct page *page);

/* Each of these ends the call. `outcome` is an op's, and if it is a failure that is the answer. */
void atom_reply_with_entry(const struct atom_call *call, const struct err *outcome);
void atom_reply_with_feed(const struct atom_call *call, const struct err *outcome);
void atom_refuse(struct http_exchange *exchange, unsigned status, const struct err *cause);

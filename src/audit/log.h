/* log.h: the audit log as it is stored: numbered entries on a shard of their own.
 * Any thread but an event loop or a writer may call. The calls block. */
#pragma once

#include "shard/shard.h"

/* Entries go when they pass either. */
struct audit_retention {
    uint64_t ms;
    uint64_t entries;
};

#define AUDIT_RETENTION ((struct audit_retention){365 * DAY_MS, 100000})

/* One version of an entry. Storing it again changes nothing, so a failed store can be repeated. */
struct audit_version {
    uint64_t id;       /* Drawn at random by whoever begins the entry. */
    bool is_final;     /* It replaces the one that was stored before the action. */
    struct slice json; /* An object that has members. */
};

struct audit_log {
    struct shard *shard;
    struct audit_retention retention;
};

/* The log must not move. Close its shard as any other. */
enum rc audit_log_open(struct audit_log *log, const struct shard_host *host,
                       struct audit_retention retention, struct err *err);

/* New entries are numbered in the order given. */
enum rc audit_log_store(struct audit_log *log, const struct audit_version *versions, size_t count,
                        struct err *err);

struct audit_page {
    uint64_t before; /* An entry's number. */
    uint64_t limit;
};

/* Appends a JSON array, newest first. Each entry has gained its `number`. */
enum rc audit_log_list(struct audit_log *log, struct audit_page page, struct buffer *out,
                       struct err *err);

/* entry.h: what the audit log says of one action. It never holds a key or any of a body. */
#pragma once

#include "base/buffer.h"

enum audit_outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_DONE,
    OUTCOME_FAILED
};

/* It borrows its texts, which may hold any bytes. */
struct audit_entry {
    uint64_t id;
    uint64_t time_ms;
    const char *node;
    const char *actor;
    const char *action;
    const char *target;
    enum audit_outcome outcome;
    const char *detail; /* NULL until the action has ended. */
};

/* Appends a JSON object, without the id. Long texts are cut. */
void audit_entry_write(struct buffer *out, const struct audit_entry *entry);

/* Tells the same in the server's log. */
void audit_entry_report(const struct audit_entry *entry);

#include "audit/entry.h"

#include "base/clock.h"
#include "base/report.h"
#include "json/json.h"

#include <stdio.h>

enum {
    MAX_TEXT_SIZE = 1024
};

static const char *const OUTCOMES[] = {
    [OUTCOME_UNKNOWN] = "unknown",
    [OUTCOME_DONE] = "done",
    [OUTCOME_FAILED] = "failed",
};

static void write_text(struct buffer *out, const char *name, const char *text)
{
    char printable[MAX_TEXT_SIZE + 1];
    snprintf(printable, sizeof printable, "%s", text ? text : "");
    make_printable(printable);
    json_write_name(out, name);
    json_write_string(out, slice_from(printable));
}

void audit_entry_write(struct buffer *out, const struct audit_entry *entry)
{
    buffer_text(out, "{\"time\":\"");
    clock_write_iso_date(out, entry->time_ms);
    buffer_byte(out, '"');
    write_text(out, "actor", entry->actor);
    write_text(out, "action", entry->action);
    write_text(out, "target", entry->target);
    write_text(out, "outcome", OUTCOMES[entry->outcome]);
    write_text(out, "detail", entry->detail);
    write_text(out, "node", entry->node);
    buffer_byte(out, '}');
}

void audit_entry_report(const struct audit_entry *entry)
{
    report(SEVERITY_WARNING, "an action goes ahead before the audit log has it: %s, by %s, on '%s'",
           entry->action, entry->actor, entry->target);
}

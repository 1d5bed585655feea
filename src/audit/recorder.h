/* recorder.h: gets this node's entries into the audit log, without ever keeping an operator from
 * mending a store that is down.
 *
 * A thread of its own stores them, and keeps trying. Those that the store does not take in time are
 * saved in a file, which the next start reads. Any thread may call. */
#pragma once

#include "audit/entry.h"
#include "audit/log.h"

struct recorder;

/* Borrows the log, which must be serving, and the file's path. The caller owns *out. */
enum rc recorder_start(struct audit_log *log, const char *file, struct recorder **out,
                       struct err *err);

/* Copies the entry, to be stored soon. It does not block. */
void recorder_note(struct recorder *recorder, const struct audit_entry *entry);

/* The same, once it has given the entry its id and time. */
void recorder_note_new(struct recorder *recorder, struct audit_entry *entry);

/* Waits, for two seconds at most, until all that has been noted is in the store. Otherwise it waits
 * one more for the file to be saved, and returns false. */
bool recorder_secure(struct recorder *recorder);

/* Gives the entry its id and time, and secures it. Call before the action. */
void recorder_begin(struct recorder *recorder, struct audit_entry *entry);

/* False if the same actor has done the same to the same target on this node within the hour, as far
 * as it has been asked. */
bool recorder_is_news(struct recorder *recorder, const struct audit_entry *entry);

/* Call once nothing more is noted, while the shards still serve. Accepts NULL. */
void recorder_stop(struct recorder *recorder);

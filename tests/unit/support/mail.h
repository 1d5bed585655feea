/* mail.h: sends, receives and settles letters in the namespace, and waits for each answer.
 * Results last until namespace_stop. */
#pragma once

#include "support/letter.h"
#include "support/namespace.h"

#define LETTER(literal, ...) ((struct letter){SLICE(literal), __VA_ARGS__})

static inline struct source active_of(uint64_t entity)
{
    return (struct source){entity, SUBQUEUE_ACTIVE};
}

static inline struct source dead_letters_of(uint64_t entity)
{
    return (struct source){entity, SUBQUEUE_DEAD_LETTERS};
}

/* The latest receive. */
extern struct receive_op received;

enum rc send_messages(uint64_t entity, const struct slice *messages, size_t count);
enum rc send_letter(uint64_t entity, struct letter letter);
enum rc send_copies(uint64_t entity, struct letter letter, size_t count);

/* Each character is a message. */
void send_letters(uint64_t entity, const char *characters);

/* Waits for the receive to succeed, and joins the texts that it got. */
struct slice letters_of(struct receive_op *receive);

struct slice receive_up_to(struct source source, size_t max_count, size_t max_bytes);
struct slice receive_all(struct source source);

/* Receives and deletes. */
struct slice take_up_to(struct source source, size_t max_count);

/* Leaves the receive waiting. */
void start_waiting(struct receive_op *receive, struct source source, size_t max_count);

/* These are about one delivery of the latest receive. */
const struct entry *received_entry(size_t index);
struct slice received_property(size_t index, const char *name);
enum rc settle(size_t index, enum settlement action);

/* Of a receive that deleted it. Submits the op and does not wait. */
void start_putting_back(const struct receive_op *receive, size_t index);

/* Locks the session with that id, or for NULL the next one. */
struct source accept_session(uint64_t entity, const char *id);

/* rule.h: decides whether a subscription takes a message, and how it changes its copy.
 * A compiled rule is immutable. None of this does I/O or reads the clock. */
#pragma once

#include "base/arena.h"
#include "filter/definition.h"
#include "message/sections.h"

struct rule;

/* Fails with RC_INVALID, giving the position, unless filter and action both parse. The rule borrows
 * what the definition points to. The caller owns *out. */
enum rc rule_compile(const struct rule_definition *definition, struct rule **out, struct err *err);

void rule_free(struct rule *rule); /* Accepts NULL. */

/* A well-formed message on its way through a topic. One serves for all of the topic's rules. */
struct rule_subject {
    const struct amqp_message *message;
    const struct amqp_value *fields; /* Of its properties section: PROPERTY_FIELDS of them. */
    uint64_t sequence;
    uint64_t enqueued_ms;
    uint64_t time_to_live_ms; /* NEVER if it has none. */
    size_t size;
    struct arena *arena; /* For what an evaluation makes. */
};

/* Both fail with RC_INVALID where the evaluation goes wrong, as on a division by zero. */
enum rc rule_matches(const struct rule *rule, const struct rule_subject *subject, bool *matches,
                     struct err *err);

/* Appends the action's effects, in the form of message/edits.h. */
enum rc rule_act(const struct rule *rule, const struct rule_subject *subject, struct buffer *edits,
                 struct err *err);

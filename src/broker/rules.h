/* rules.h: subscriptions' rules in memory and in the store. Private to this folder. */
#pragma once

#include "broker/state.h"

/* Whether a new subscription of the topic could have these. */
enum rc rules_check_new(const struct entity *topic, const struct rule_definition *rules,
                        size_t count, struct err *err);

/* Adds a rule that has been checked. */
void rule_create(struct entity *subscription, struct turn *turn, struct rule_definition definition);

bool rule_load(struct broker *broker, struct slice key, struct slice record);
void rules_delete_records(const struct entity *subscription, struct turn *turn);
void rules_free(struct entity *subscription);

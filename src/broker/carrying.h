/* carrying.h: the parts that the broker's ops have in common, for a courier. Private to this
 * folder.
 */
#pragma once

#include "broker/forms.h"

void carry_name(struct courier *courier, struct entity_name *name);
void carry_source(struct courier *courier, struct source *source);
void carry_lock_token(struct courier *courier, struct lock_token *token);
struct delivery *carry_deliveries(struct courier *courier, const struct delivery *items,
                                  size_t *count);
void carry_settings(struct courier *courier, struct entity_settings *settings);
void carry_description(struct courier *courier, struct entity_description *description);
void carry_surveyed_entity(struct courier *courier, struct surveyed_entity *entity);
void carry_rule(struct courier *courier, struct rule_definition *rule);

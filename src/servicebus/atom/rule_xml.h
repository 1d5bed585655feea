/* rule_xml.h: a subscription's rule as a RuleDescription. */
#pragma once

#include "filter/definition.h"
#include "xml/xml.h"

/* Takes a rule that is zeroed but for its name, which stays unless the description has one.
 * The rule borrows from the element and the arena. */
enum rc rule_xml_read(const struct xml_element *description, struct arena *arena,
                      struct rule_definition *rule, struct err *err);

void rule_xml_write(struct buffer *out, const struct rule_definition *rule);

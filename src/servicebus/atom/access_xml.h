/* access_xml.h: an entity's keys and their rights, as the element AuthorizationRules. */
#pragma once

#include "broker/settings.h"
#include "xml/xml.h"

/* Makes up the keys that are left out. The rules borrow from the element and the arena. */
enum rc access_xml_read(const struct xml_element *list, struct arena *arena,
                        struct access_rules *out, struct err *err);

void access_xml_write(struct buffer *out, const struct access_rules *access);

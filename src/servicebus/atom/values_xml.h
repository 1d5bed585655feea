/* values_xml.h: a rule's parameters or properties, which XML lists as KeyValueOfstringanyType and
 * the broker keeps as an encoded AMQP map. */
#pragma once

#include "xml/xml.h"

/* The map goes in the arena. It is absent if the list is NULL or empty. */
enum rc values_xml_read(const struct xml_element *list, struct arena *arena, struct slice *map,
                        struct err *err);

/* Appends the list as an element of that name, unless the map is absent or empty. */
void values_xml_write(struct buffer *out, const char *name, struct slice map);

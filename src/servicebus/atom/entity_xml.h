/* entity_xml.h: an entity as a QueueDescription, an EventHubDescription or the like. */
#pragma once

#include "broker/administration.h"
#include "xml/xml.h"

/* Fills in the kind, settings and rules of an op that has its action and name. Settings that are
 * left out get their defaults, or are kept if the kind's layout says so. The op borrows from the
 * element and the arena. */
enum rc entity_xml_read(const struct xml_element *description, struct arena *arena,
                        struct entity_op *entity, struct err *err);

void entity_xml_write(struct buffer *out, const struct entity_description *entity);

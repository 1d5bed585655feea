/* description.h: a queue as the QueueDescription element of the administration API. */
#pragma once

#include "broker/broker.h"
#include "xml/xml.h"

/* Settings that are left out get their defaults. One that would have no effect is refused. */
enum rc description_read(const struct xml_element *description, struct queue_settings *out,
                         struct err *err);

void description_write(struct buffer *out, const struct queue_description *queue);

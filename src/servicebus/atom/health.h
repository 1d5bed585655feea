/* health.h: GET /health, which test harnesses poll as they do on Microsoft's emulator. */
#pragma once

#include "broker/namespace.h"
#include "http/server.h"

/* False for an SDK's request about an entity that is named "health". */
bool health_is_asked(const struct http_message *request);

/* Answers, later, whether every namespace's broker is working. It needs no token. */
void health_answer(struct http_exchange *exchange, const struct namespaces *namespaces);

/* health.h: the open answers for load balancers. They name the part that fails, and no more. */
#pragma once

#include "http/server.h"
#include "monitor/monitor.h"

/* Answers a GET or HEAD of /health/live, /health/node, /health/stamp or /health/broker, now or
 * later. Returns false, and does nothing, for any other request. */
bool health_answer_balancer(struct monitor *monitor, struct http_exchange *exchange);

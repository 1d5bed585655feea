/* probe.h: a queue that every namespace has, for health checks to send to.
 * It has no name, so no client can reach it, and no list or count has it. */
#pragma once

#include "broker/broker.h"

/* Sends a message, as a client would, and receives one. It blocks, on any node. */
enum rc broker_probe(struct broker *broker, struct err *err);

/* For the broker's load, before any stored state is read. */
void probe_queue_add(struct broker *broker);

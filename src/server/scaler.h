/* scaler.h: measures this node, and moves the messaging units of the namespaces that have bounds.
 * It has a thread of its own if there are any. */
#pragma once

#include "broker/namespace.h"

struct scaler;

/* Borrows the namespaces. */
struct scaler *scaler_start(const struct namespaces *namespaces);

void scaler_stop(struct scaler *scaler); /* Accepts NULL. */

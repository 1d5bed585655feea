/* dispatch.h: hands a stirred lane's messages on, as a turn is sealed. Private to this folder.
 * A message sent in a turn can be handed on in the same turn; nobody hears of either until the
 * commit is durable. Each returns false if it ran out of time, and must be called again next turn.
 */
#pragma once

#include "broker/state.h"

/* receiving.c */
bool dispatch_to_waiting(struct lane *lane, struct turn *turn);

/* forwarding.c */
bool dispatch_to_target(struct lane *lane, struct turn *turn);

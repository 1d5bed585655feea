/* settling.h: the ways in which a message's lock ends. Private to this folder.
 * Locks live in memory only. After a restart a locked message is available again and, as in Azure,
 * the lost lock does not count as a delivery. */
#pragma once

#include "broker/state.h"

/* Any action but renewing. It frees the held message. */
void message_settle(struct held_message *message, struct turn *turn, enum settlement action,
                    struct slice edits);

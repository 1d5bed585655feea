/* forwarding.h: the targets of ForwardTo and ForwardDeadLetteredMessagesTo, which are URLs to
 * clients and names to the broker. New text goes in the exchange's arena. */
#pragma once

#include "servicebus/atom/call.h"

/* Refuses a target outside the call's namespace, or one that the caller may not manage. */
enum rc forwarding_to_names(const struct atom_call *call, struct entity_settings *settings,
                            struct err *err);

void forwarding_to_urls(const struct atom_call *call, struct entity_settings *settings);

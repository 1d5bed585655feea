/* hubs.h: tells the streams which hubs a namespace has. Private to this folder. */
#pragma once

#include "broker/state.h"

/* Call after a commit. It does nothing unless hubs or their consumer groups have changed. */
void hubs_publish(struct broker *broker, struct turn *turn);

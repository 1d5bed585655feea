/* provision.h: gives a region that has just been opened what the settings declare. */
#pragma once

#include "server/region.h"
#include "settings/declarations.h"

/* Call once its namespaces are open. Blocks. It rehearses first, so that a refusal changes nothing.
 */
enum rc provision(struct region *region, const struct declarations *declarations, struct err *err);

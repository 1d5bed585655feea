/* provision.h: gives a region that has just been opened what the settings declare. */
#pragma once

#include "server/region.h"
#include "settings/declarations.h"

/* Blocks. It rehearses first, so that a refusal changes nothing. Borrows the declarations and the
 * default namespace's root key for as long as the region is open. */
enum rc provision(struct region *region, const struct declarations *declarations,
                  struct slice root_key, struct err *err);

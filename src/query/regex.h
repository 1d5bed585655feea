/* regex.h: the regular expressions that a run has compiled. */
#pragma once

struct regex_cache;

void regex_cache_free(struct regex_cache *cache); /* Accepts NULL. */

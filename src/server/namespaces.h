/* namespaces.h: makes a region's namespaces from what the settings declare and the directory
 * remembers, and describes them. */
#pragma once

#include "server/region.h"
#include "settings/declarations.h"

/* Opens a broker for each declared namespace, in their order, and stores nothing: the directory
 * has yet to be saved. Borrows the declarations and the default namespace's root key. */
enum rc namespaces_open(struct region *region, const struct declarations *declarations,
                        struct slice root_key, struct err *err);

/* Warns of each that the directory has and the settings do not. */
void namespaces_report_unlisted(const struct region *region);

/* Any thread may call the rest. */

/* An absent name means the default namespace, and its root key. */
enum rc namespaces_find(const struct namespaces *namespaces, struct slice name,
                        const struct namespace **out, struct err *err);
enum rc namespace_find_rule(const struct namespace *space, struct slice name,
                            const struct access_rule **out, struct err *err);

/* Appends a JSON array. It holds no keys. */
void namespaces_write_list(struct buffer *out, const struct namespaces *namespaces);

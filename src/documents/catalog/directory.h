/* directory.h: resources by name and by number. It holds a reference to each.
 * A zeroed directory is empty. It has no lock of its own, and lends what it returns. */
#pragma once

#include "documents/resource.h"

struct directory {
    struct map by_name;
    struct map by_number;
    struct map by_parent;
};

/* Replaces any resource that has the same number. Where two regions have each acted as the hub, two
 * may have the same name. It then finds the one with the lower number, until that is removed. */
void directory_put(struct directory *directory, struct resource *resource);
void directory_remove(struct directory *directory, uint32_t number);
void directory_clear(struct directory *directory);

struct resource *directory_find(const struct directory *directory, uint32_t number);
struct resource *directory_find_named(const struct directory *directory, uint32_t parent,
                                      enum resource_kind kind, struct slice name);

/* It holds a reference to each member. */
struct resource_list {
    struct resource **members;
    size_t count;
};

#define ANY_PARENT UINT32_MAX

/* The parent's children in the order they were created. */
struct resource_list directory_list(const struct directory *directory, uint32_t parent);

/* Takes over the caller's reference. */
void resource_list_add(struct resource_list *list, struct resource *resource);
void resource_list_free(struct resource_list *list);

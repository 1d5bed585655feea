#include "documents/catalog/directory.h"

enum {
    NAME_KEY_CAPACITY = 264,
    NAME_OFFSET = sizeof(uint32_t) + 1,
};

struct name_key {
    char bytes[NAME_KEY_CAPACITY];
};

/* The resources that have one parent. */
struct siblings {
    struct map_node node;
    uint32_t parent;
    struct list entries;
};

struct entry {
    struct list_node sibling;
    struct map_node by_name;
    struct map_node by_number;
    struct resource *resource;
    uint32_t number;
    struct name_key key;
    size_t key_len;
    bool has_name;
};

/* A name too long to fit is cut to one that is still longer than any resource may have. */
static struct slice make_name_key(struct name_key *key, uint32_t parent, enum resource_kind kind,
                                  struct slice name)
{
    name = slice_head(name, sizeof key->bytes - NAME_OFFSET);
    binary_store(key->bytes, parent, sizeof parent);
    key->bytes[sizeof parent] = (char)kind;
    if (name.len > 0) {
        memcpy(key->bytes + NAME_OFFSET, name.ptr, name.len);
    }
    return slice_of(key->bytes, NAME_OFFSET + name.len);
}

static struct entry *numbered_entry(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct entry, by_number) : NULL;
}

static struct siblings *children_of(const struct directory *directory, uint32_t parent)
{
    struct map_node *node = map_find(&directory->by_parent, KEY_OF(parent));
    return node ? CONTAINER_OF(node, struct siblings, node) : NULL;
}

static void join_siblings(struct directory *directory, struct entry *entry)
{
    struct siblings *siblings = children_of(directory, entry->resource->parent);
    if (!siblings) {
        siblings = NEW(struct siblings);
        siblings->parent = entry->resource->parent;
        map_add(&directory->by_parent, &siblings->node, KEY_OF(siblings->parent));
    }
    list_append(&siblings->entries, &entry->sibling);
}

static void leave_siblings(struct directory *directory, struct entry *entry)
{
    struct siblings *siblings = children_of(directory, entry->resource->parent);
    list_remove(&siblings->entries, &entry->sibling);
    if (siblings->entries.count == 0) {
        map_remove(&directory->by_parent, &siblings->node);
        free(siblings);
    }
}

static struct slice name_of(const struct entry *entry)
{
    return slice_of(entry->key.bytes, entry->key_len);
}

static void claim_name(struct directory *directory, struct entry *entry)
{
    struct map_node *node = map_find(&directory->by_name, name_of(entry));
    struct entry *holder = node ? CONTAINER_OF(node, struct entry, by_name) : NULL;
    if (holder && holder->number < entry->number) {
        return;
    }
    if (holder) {
        map_remove(&directory->by_name, node);
        holder->has_name = false;
    }
    map_add(&directory->by_name, &entry->by_name, name_of(entry));
    entry->has_name = true;
}

/* Call once the entry that had the name has left its siblings. */
static void pass_name_on(struct directory *directory, const struct entry *gone)
{
    struct siblings *siblings = children_of(directory, gone->resource->parent);
    if (!siblings || map_count(&directory->by_name) == map_count(&directory->by_number)) {
        return;
    }
    LIST_EACH (node, &siblings->entries) {
        struct entry *entry = CONTAINER_OF(node, struct entry, sibling);
        if (slice_equal(name_of(entry), name_of(gone))) {
            claim_name(directory, entry);
        }
    }
}

void directory_put(struct directory *directory, struct resource *resource)
{
    struct entry *entry = NEW(struct entry);
    entry->resource = resource_share(resource);
    entry->number = resource->number;
    directory_remove(directory, entry->number);
    entry->key_len =
        make_name_key(&entry->key, resource->parent, resource->kind, resource->settings.name).len;
    claim_name(directory, entry);
    map_add(&directory->by_number, &entry->by_number, KEY_OF(entry->number));
    join_siblings(directory, entry);
}

void directory_remove(struct directory *directory, uint32_t number)
{
    struct entry *entry = numbered_entry(map_find(&directory->by_number, KEY_OF(number)));
    if (entry) {
        map_remove(&directory->by_number, &entry->by_number);
        leave_siblings(directory, entry);
        if (entry->has_name) {
            map_remove(&directory->by_name, &entry->by_name);
            pass_name_on(directory, entry);
        }
        resource_release(entry->resource);
        free(entry);
    }
}

void directory_clear(struct directory *directory)
{
    for (struct entry *entry; (entry = numbered_entry(map_first(&directory->by_number)));) {
        directory_remove(directory, entry->number);
    }
}

struct resource *directory_find(const struct directory *directory, uint32_t number)
{
    struct entry *entry = numbered_entry(map_find(&directory->by_number, KEY_OF(number)));
    return entry ? entry->resource : NULL;
}

struct resource *directory_find_named(const struct directory *directory, uint32_t parent,
                                      enum resource_kind kind, struct slice name)
{
    struct name_key key;
    struct map_node *node = map_find(&directory->by_name, make_name_key(&key, parent, kind, name));
    return node ? CONTAINER_OF(node, struct entry, by_name)->resource : NULL;
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t left = (*(struct resource *const *)a)->number;
    uint32_t right = (*(struct resource *const *)b)->number;
    return compare_u64(left, right);
}

struct resource_list directory_list(const struct directory *directory, uint32_t parent)
{
    struct resource_list list = {0};
    const struct siblings *children = children_of(directory, parent);
    for (struct list_node *node = children ? children->entries.first : NULL; node;
         node = node->next) {
        resource_list_add(&list,
                          resource_share(CONTAINER_OF(node, struct entry, sibling)->resource));
    }
    struct map_node *all = parent == ANY_PARENT ? map_first(&directory->by_number) : NULL;
    for (; all; all = map_next(all)) {
        resource_list_add(&list, resource_share(numbered_entry(all)->resource));
    }
    if (list.count > 1) {
        qsort(list.members, list.count, sizeof(struct resource *), compare_numbers);
    }
    return list;
}

void resource_list_add(struct resource_list *list, struct resource *resource)
{
    bool full = (list->count & (list->count - 1)) == 0; /* The capacity is a power of two. */
    if (full) {
        size_t capacity = max_u64(1, list->count * 2);
        list->members = mem_resize(list->members, capacity * sizeof(struct resource *));
    }
    list->members[list->count++] = resource;
}

void resource_list_free(struct resource_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        resource_release(list->members[i]);
    }
    free(list->members);
    *list = (struct resource_list){0};
}

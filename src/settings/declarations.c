/* declarations.c: keeps names unique within their scopes, over all files. */
#include "settings/declarations.h"

static void write_key(struct buffer *key, const struct list *scope, struct slice name, bool folded)
{
    put_fixed(key, (uintptr_t)scope, sizeof(uintptr_t));
    if (folded) {
        buffer_lowercase(key, name);
    } else {
        buffer_append(key, name);
    }
}

static enum rc refuse_repeat(const struct declared *first, const struct declared *second,
                             struct err *err)
{
    struct buffer place = {0};
    node_write_place(&place, first->source);
    enum rc rc = node_refuse(second->source, err, "'%.*s' is declared already, in %.*s",
                             SLICE_ARG(second->name), SLICE_ARG(buffer_slice(&place)));
    buffer_free(&place);
    return rc;
}

static enum rc add(struct declarations *declarations, struct list *scope, struct declared *declared,
                   bool folded, struct err *err)
{
    struct buffer draft = {0};
    write_key(&draft, scope, declared->name, folded);
    struct slice key = arena_copy(&declarations->arena, buffer_slice(&draft));
    buffer_free(&draft);

    struct map_node *namesake = map_find(&declarations->by_name, key);
    if (namesake) {
        return refuse_repeat(CONTAINER_OF(namesake, struct declared, by_name), declared, err);
    }
    map_add(&declarations->by_name, &declared->by_name, key);
    list_append(scope, &declared->in_scope);
    return RC_OK;
}

enum rc declarations_add(struct declarations *declarations, struct list *scope,
                         struct declared *declared, struct err *err)
{
    return add(declarations, scope, declared, true, err);
}

enum rc declarations_add_resource(struct declarations *declarations, struct list *scope,
                                  struct declared *declared, struct err *err)
{
    return add(declarations, scope, declared, false, err);
}

const struct declared *declarations_find(const struct declarations *declarations,
                                         const struct list *scope, struct slice name)
{
    struct buffer key = {0};
    write_key(&key, scope, name, true);
    struct map_node *found = map_find(&declarations->by_name, buffer_slice(&key));
    buffer_free(&key);
    return found ? CONTAINER_OF(found, struct declared, by_name) : NULL;
}

void declarations_free(struct declarations *declarations)
{
    map_clear(&declarations->by_name);
    arena_free(&declarations->arena);
    *declarations = (struct declarations){0};
}

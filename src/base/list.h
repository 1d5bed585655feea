/* list.h: a doubly linked list whose links live inside its members. A zeroed list is empty. */
#pragma once

#include "base/memory.h"

struct list_node {
    struct list_node *previous;
    struct list_node *next;
};

struct list {
    struct list_node *first;
    struct list_node *last;
    size_t count;
};

/* Visits each node. The body may remove the current one, and no other. */
#define LIST_EACH(node, list)                                            \
    for (struct list_node * (node) = (list)->first, *node##_next = NULL; \
         (node) && (node##_next = (node)->next, true); (node) = node##_next)

static inline void list_append(struct list *list, struct list_node *node)
{
    node->previous = list->last;
    node->next = NULL;
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
    list->count++;
}

static inline void list_remove(struct list *list, struct list_node *node)
{
    *(list->first == node ? &list->first : &node->previous->next) = node->next;
    *(list->last == node ? &list->last : &node->next->previous) = node->previous;
    list->count--;
}

/* Removes and returns the first node; NULL if there is none. */
static inline struct list_node *list_shift(struct list *list)
{
    struct list_node *node = list->first;
    if (node) {
        list_remove(list, node);
    }
    return node;
}

/* Removes the last. NULL if it is empty. */
static inline struct list_node *list_pop(struct list *list)
{
    struct list_node *node = list->last;
    if (node) {
        list_remove(list, node);
    }
    return node;
}

/* Moves all of `source` to the end of `list`. */
static inline void list_splice(struct list *list, struct list *source)
{
    if (!source->first) {
        return;
    }
    source->first->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = source->first;
    list->last = source->last;
    list->count += source->count;
    *source = (struct list){0};
}

/* heap.h: a priority queue, lowest key first, of members that embed a heap_node.
 * A zeroed heap is empty, and a zeroed node is in no heap. */
#pragma once

#include "base/memory.h"

struct heap_node {
    uint64_t key;
    size_t place; /* Counts from 1; 0 while outside the heap. */
};

struct heap {
    struct heap_node **nodes;
    size_t count;
    size_t capacity;
};

/* Adds the node, or moves it if it is in this heap already. */
void heap_set(struct heap *heap, struct heap_node *node, uint64_t key);

/* Accepts a node that is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);

/* NULL if the heap is empty. */
struct heap_node *heap_lowest(const struct heap *heap);

void heap_free(struct heap *heap);

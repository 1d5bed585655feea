#include "base/heap.h"

enum {
    FIRST_CAPACITY = 8
};

static struct heap_node *node_at(const struct heap *heap, size_t place)
{
    return heap->nodes[place - 1];
}

static void put_at(struct heap *heap, size_t place, struct heap_node *node)
{
    heap->nodes[place - 1] = node;
    node->place = place;
}

/* Fills the hole at `place`, moving it up or down to where the node belongs. */
static void settle(struct heap *heap, size_t place, struct heap_node *node)
{
    while (place > 1 && node_at(heap, place / 2)->key > node->key) {
        put_at(heap, place, node_at(heap, place / 2));
        place /= 2;
    }
    for (size_t child = place * 2; child <= heap->count; child = place * 2) {
        if (child < heap->count && node_at(heap, child + 1)->key < node_at(heap, child)->key) {
            child++;
        }
        if (node_at(heap, child)->key >= node->key) {
            break;
        }
        put_at(heap, place, node_at(heap, child));
        place = child;
    }
    put_at(heap, place, node);
}

void heap_set(struct heap *heap, struct heap_node *node, uint64_t key)
{
    if (node->place == 0) {
        if (heap->count == heap->capacity) {
            heap->capacity = max_u64(heap->capacity * 2, FIRST_CAPACITY);
            heap->nodes = mem_resize(heap->nodes, heap->capacity * sizeof(struct heap_node *));
        }
        node->place = ++heap->count;
    }
    node->key = key;
    settle(heap, node->place, node);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (node->place == 0) {
        return;
    }
    struct heap_node *last = node_at(heap, heap->count--);
    if (last != node) {
        settle(heap, node->place, last);
    }
    node->place = 0;
}

struct heap_node *heap_lowest(const struct heap *heap)
{
    return heap->count > 0 ? node_at(heap, 1) : NULL;
}

void heap_free(struct heap *heap)
{
    free(heap->nodes);
    *heap = (struct heap){0};
}

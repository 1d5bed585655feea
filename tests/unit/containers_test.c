#include "base/arena.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/map.h"
#include "support/check.h"
#include "support/dice.h"

#include <stdalign.h>

enum {
    MEMBERS = 200,
    STEPS = 20000
};

static void a_heap_always_knows_its_lowest(void **state UNUSED)
{
    struct dice dice = dice_new();
    struct heap heap = {0};
    struct heap_node nodes[MEMBERS] = {0};
    bool inside[MEMBERS] = {0};
    for (int step = 0; step < STEPS; step++) {
        size_t chosen = dice_below(&dice, MEMBERS);
        if (heap.count > 0 && dice_one_in(&dice, 4)) {
            chosen = (size_t)(heap_lowest(&heap) - nodes);
        }
        inside[chosen] = dice_one_in(&dice, 2);
        if (inside[chosen]) {
            heap_set(&heap, &nodes[chosen], dice_below(&dice, 500));
        } else {
            heap_remove(&heap, &nodes[chosen]);
        }
        uint64_t lowest = UINT64_MAX;
        size_t count = 0;
        for (size_t i = 0; i < MEMBERS; i++) {
            lowest = inside[i] ? min_u64(lowest, nodes[i].key) : lowest;
            count += inside[i];
        }
        assert_int_equal(heap.count, count);
        assert_int_equal(count > 0 ? heap_lowest(&heap)->key : UINT64_MAX, lowest);
    }
    heap_free(&heap);
    assert_null(heap_lowest(&heap));
}

struct member {
    struct map_node node;
    uint32_t key;
    int added_at; /* 0 while outside the map. */
};

static void a_map_finds_its_members_and_keeps_their_order(void **state UNUSED)
{
    struct dice dice = dice_new();
    struct map map = {0};
    struct member members[MEMBERS] = {0};
    size_t count = 0;
    for (int step = 1; step <= STEPS; step++) {
        uint32_t key = (uint32_t)dice_below(&dice, MEMBERS);
        struct member *member = &members[key];
        assert_ptr_equal(map_find(&map, KEY_OF(key)), member->added_at ? &member->node : NULL);
        if (member->added_at) {
            map_remove(&map, &member->node);
            member->added_at = 0;
            count--;
        } else {
            *member = (struct member){.key = key, .added_at = step};
            map_add(&map, &member->node, KEY_OF(member->key));
            count++;
        }
        assert_int_equal(map_count(&map), count);
    }
    int previous = 0;
    for (struct map_node *node = map_first(&map); node; node = map_next(node), count--) {
        assert_true(CONTAINER_OF(node, struct member, node)->added_at > previous);
        previous = CONTAINER_OF(node, struct member, node)->added_at;
    }
    assert_int_equal(count, 0);
    assert_null(map_find(&map, SLICE_NONE));
    map_clear(&map);
    assert_null(map_first(&map));
}

static void a_list_can_be_spliced_and_thinned_while_it_is_walked(void **state UNUSED)
{
    struct list_node nodes[5];
    struct list front = {0};
    struct list back = {0};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        list_append(i < 2 ? &front : &back, &nodes[i]);
    }
    list_splice(&front, &back);
    list_splice(&front, &back);
    assert_int_equal(front.count, 5);
    assert_null(list_shift(&back));
    LIST_EACH (node, &front) {
        if ((node - nodes) % 2 == 0) {
            list_remove(&front, node);
        }
    }
    assert_ptr_equal(list_shift(&front), &nodes[1]);
    assert_ptr_equal(list_shift(&front), &nodes[3]);
    assert_null(front.last);
}

static void arena_blocks_are_aligned_and_apart(void **state UNUSED)
{
    struct dice dice = dice_new();
    struct arena arena = {0};
    for (int round = 0; round < 3; round++) {
        struct slice blocks[MEMBERS];
        for (int i = 0; i < MEMBERS; i++) {
            size_t size = i == 100 ? 2 * MIB : dice_below(&dice, 3000);
            blocks[i] = slice_of(memset(arena_alloc(&arena, size), i, size), size);
            assert_int_equal((uintptr_t)blocks[i].ptr % alignof(max_align_t), 0);
        }
        for (int i = 0; i < MEMBERS; i++) {
            if (blocks[i].len > 0) {
                assert_int_equal((uint8_t)blocks[i].ptr[0], i);
                assert_int_equal((uint8_t)blocks[i].ptr[blocks[i].len - 1], i);
            }
        }
        arena_reset(&arena, MIB);
    }
    assert_string_equal(arena_copy(&arena, slice_of("abc", 2)).ptr, "ab");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_always_knows_its_lowest),
        cmocka_unit_test(a_map_finds_its_members_and_keeps_their_order),
        cmocka_unit_test(a_list_can_be_spliced_and_thinned_while_it_is_walked),
        cmocka_unit_test(arena_blocks_are_aligned_and_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* run.c: counting a run's memory and time. */
#include "query/run.h"

#include "query/regex.h"

enum {
    MAX_VALUE_DEPTH = 2 * JSON_MAX_DEPTH,
    FIRST_LIST_CAPACITY = 4,
};

static const size_t KEPT_SCRATCH_SIZE = MIB;

void run_init(struct run *run, uint32_t slot_count, uint64_t now_ms, struct err *err)
{
    *run = (struct run){.err = err, .now_ms = now_ms, .first_page_ms = now_ms};
    run->scratch = &run->for_item;
    run->for_item.arena = &run->for_item.own;
    run->for_row.arena = &run->for_row.own;
    run->gathered.arena = &run->gathered.own;
    if (slot_count > 0) {
        run->slots = mem_zeroed(slot_count, sizeof *run->slots);
    }
}

enum rc run_finish(struct run *run)
{
    arena_free(&run->for_item.own);
    arena_free(&run->for_row.own);
    arena_free(&run->gathered.own);
    buffer_free(&run->text);
    regex_cache_free(run->regexes);
    free(run->slots);
    return run->rc;
}

void run_check_clock(struct run *run)
{
    run->steps = 0;
    if (run->must_stop && run->must_stop(run->clock)) {
        run_fail(run, RC_TIMEOUT, "the query ran out of time before it could finish a page");
    }
}

bool run_has_room(struct run *run, const struct scratch *scratch, size_t size)
{
    if (scratch == &run->gathered) {
        if (scratch->spent + size > MAX_GATHERED_MEMORY) {
            run_fail(run, RC_INVALID,
                     "the query's groups or distinct rows exceed the memory limit of %zu MB; "
                     "narrow it with WHERE",
                     MAX_GATHERED_MEMORY / MIB);
        }
    } else if (scratch->spent + size > MAX_ITEM_MEMORY) {
        run_fail(run, RC_INVALID, "the query exceeds the memory limit of %zu MB for one item",
                 MAX_ITEM_MEMORY / MIB);
    }
    return run->rc == RC_OK;
}

void *scratch_alloc(struct run *run, struct scratch *scratch, size_t size)
{
    run_has_room(run, scratch, size);
    run->steps += size / BYTES_PER_STEP;
    scratch->spent += size + -size % _Alignof(max_align_t);
    return arena_alloc(scratch->arena, size);
}

struct slice scratch_copy(struct run *run, struct scratch *scratch, struct slice bytes)
{
    if (bytes.len == 0) {
        return SLICE("");
    }
    return slice_of(memcpy(scratch_alloc(run, scratch, bytes.len), bytes.ptr, bytes.len),
                    bytes.len);
}

struct json scratch_copy_value(struct run *run, struct scratch *scratch, const struct json *value)
{
    if (run->rc != RC_OK) {
        return UNDEFINED;
    }
    struct json copy = *value;
    copy.text = scratch_copy(run, scratch, value->text);
    if (value->type == JSON_ARRAY) {
        copy.items = scratch_alloc(run, scratch, value->count * sizeof *copy.items);
        for (uint32_t i = 0; i < value->count; i++) {
            copy.items[i] = scratch_copy_value(run, scratch, &value->items[i]);
        }
    } else if (value->type == JSON_OBJECT) {
        copy.members = scratch_alloc(run, scratch, value->count * sizeof *copy.members);
        for (uint32_t i = 0; i < value->count; i++) {
            copy.members[i].name = scratch_copy(run, scratch, value->members[i].name);
            copy.members[i].value = scratch_copy_value(run, scratch, &value->members[i].value);
        }
    }
    return copy;
}

void scratch_reset(struct scratch *scratch)
{
    arena_reset(scratch->arena, KEPT_SCRATCH_SIZE);
    scratch->spent = 0;
}

/* Adds to *size what the value would take if it shared nothing. */
static void weigh(struct run *run, const struct json *value, size_t depth, size_t *size)
{
    *size += sizeof *value + value->text.len;
    if (*size > MAX_ITEM_MEMORY) {
        run_has_room(run, run->scratch, *size);
    }
    if (depth > MAX_VALUE_DEPTH) {
        run_fail(run, RC_INVALID, "the query makes a value nested deeper than %d levels",
                 MAX_VALUE_DEPTH);
    }
    for (uint32_t i = 0; value_is_container(value) && i < value->count && run_step(run, 1); i++) {
        *size += value->type == JSON_OBJECT ? value->members[i].name.len : 0;
        weigh(run, value_child(value, i), depth + 1, size);
    }
}

struct json run_admit(struct run *run, struct json value)
{
    if (value_is_container(&value)) {
        size_t size = 0;
        weigh(run, &value, 0, &size);
    }
    return run->rc == RC_OK ? value : UNDEFINED;
}

bool run_can_write(struct run *run, const struct json *value)
{
    if (!value_is_finite(value)) {
        run_fail(run, RC_INVALID,
                 "the query's result holds NaN or Infinity, which JSON cannot express; "
                 "guard it with IS_FINITE_NUMBER");
    }
    return run->rc == RC_OK;
}

void run_append(struct run *run, struct slice piece)
{
    if (run_has_room(run, run->scratch, run->text.len + piece.len)) {
        buffer_append(&run->text, piece);
    }
}

struct json run_take_string(struct run *run)
{
    struct slice text = scratch_copy(run, run->scratch, buffer_slice(&run->text));
    run->text.len = 0;
    return value_string(text);
}

void value_list_add(struct run *run, struct scratch *scratch, struct value_list *list,
                    struct json value)
{
    if (list->count == list->capacity) {
        size_t capacity = max_u64(FIRST_LIST_CAPACITY, 2 * list->capacity);
        if (!run_has_room(run, scratch, capacity * sizeof value)) {
            return;
        }
        struct json *items = scratch_alloc(run, scratch, capacity * sizeof value);
        if (list->count > 0) {
            memcpy(items, list->items, list->count * sizeof value);
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = value;
}

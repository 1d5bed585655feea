#include "shard/courier.h"

/* A copy of a field, which is read or written as whichever member has its size. */
union number {
    uint8_t byte;
    uint16_t half;
    uint32_t word;
    uint64_t whole;
};

static uint64_t widened(union number number, size_t size)
{
    switch (size) {
    case sizeof number.byte:
        return number.byte;
    case sizeof number.half:
        return number.half;
    case sizeof number.word:
        return number.word;
    default:
        return number.whole;
    }
}

static union number narrowed(uint64_t value, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return (union number){.byte = (uint8_t)value};
    case sizeof(uint16_t):
        return (union number){.half = (uint16_t)value};
    case sizeof(uint32_t):
        return (union number){.word = (uint32_t)value};
    default:
        return (union number){.whole = value};
    }
}

void carry_number(struct courier *courier, void *field, size_t size)
{
    union number number = {0};
    if (courier_takes(courier)) {
        number = narrowed(take_varint(&courier->in), size);
        memcpy(field, &number, size);
    } else {
        memcpy(&number, field, size);
        put_varint(courier->out, widened(number, size));
    }
}

void carry_slice(struct courier *courier, struct slice *slice)
{
    if (courier_takes(courier)) {
        *slice = take_optional(&courier->in);
    } else {
        put_optional(courier->out, *slice);
    }
}

void *carry_list(struct courier *courier, const void *items, size_t *count, size_t item_size)
{
    if (!courier_takes(courier)) {
        put_varint(courier->out, *count);
        return (void *)items;
    }
    /* Every item takes a byte at least. */
    *count = take_below(&courier->in, courier->in.rest.len + 1);
    return arena_zeroed(courier->arena, *count * item_size);
}

const struct slice *carry_slices(struct courier *courier, const struct slice *items, size_t *count)
{
    struct slice *slices = carry_list(courier, items, count, sizeof *items);
    for (size_t i = 0; i < *count; i++) {
        carry_slice(courier, &slices[i]);
    }
    return slices;
}

uint64_t *carry_numbers(struct courier *courier, const uint64_t *items, size_t *count)
{
    uint64_t *numbers = carry_list(courier, items, count, sizeof *items);
    for (size_t i = 0; i < *count; i++) {
        CARRY(courier, numbers[i]);
    }
    return numbers;
}

const void *carry_reference(struct courier *courier, const void *op)
{
    uint64_t name = (uintptr_t)op;
    CARRY(courier, name);
    return courier_takes(courier) ? courier->find(courier, name) : op;
}

void carry_nothing(struct courier *courier, void *op)
{
    (void)courier;
    (void)op;
}

void carry_failure(struct courier *courier, struct err *err)
{
    if (!courier_takes(courier)) {
        put_varint(courier->out, err->code);
        put_sized(courier->out, slice_from(err->code == RC_OK ? "" : err->text));
        return;
    }
    err->code = (enum rc)take_below(&courier->in, RC_COUNT);
    struct slice text = take_sized(&courier->in);
    if (err->code != RC_OK) {
        err_format(err, "%.*s", SLICE_ARG(text));
    }
}

void courier_unload_into(struct courier *courier, struct arena *arena)
{
    if (courier_takes(courier)) {
        courier->arena = arena;
        courier->in.rest = arena_copy(arena, courier->in.rest);
    }
}

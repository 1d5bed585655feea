#include "backup/summary.h"

#include "shard/courier.h"

#include <inttypes.h>

static void carry_summary(struct courier *courier, struct backup_summary *summary)
{
    CARRY(courier, summary->account_id);
    CARRY(courier, summary->member);
    CARRY(courier, summary->spread);
    CARRY(courier, summary->is_full);
    CARRY(courier, summary->taken_ms);
    CARRY(courier, summary->bytes);
    CARRY(courier, summary->number);
    CARRY(courier, summary->parent_id);
    summary->parts =
        carry_list(courier, summary->parts, &summary->part_count, sizeof *summary->parts);
    for (size_t i = 0; i < summary->part_count; i++) {
        struct backup_part *part = &summary->parts[i];
        CARRY(courier, part->kind);
        CARRY(courier, part->id.shard);
        CARRY(courier, part->id.range);
        CARRY(courier, part->end.position);
        CARRY(courier, part->end.committed_ms);
    }
}

void summary_put(struct buffer *out, const struct backup_summary *summary)
{
    struct backup_summary copy = *summary;
    put_varint(out, summary->store_format);
    carry_summary(&(struct courier){.out = out}, &copy);
}

enum rc summary_take(struct slice bytes, struct arena *arena, struct backup_summary *out,
                     struct err *err)
{
    struct courier courier = {.in.rest = bytes, .arena = arena};
    *out = (struct backup_summary){(uint32_t)take_varint(&courier.in)};
    if (out->store_format > STORE_FORMAT) {
        return err_set(err, RC_INVALID,
                       "the data has format version %" PRIu32 ", and this program reads up to %d",
                       out->store_format, STORE_FORMAT);
    }
    carry_summary(&courier, out);
    for (size_t i = 0; i < out->part_count; i++) {
        courier.in.failed |= out->parts[i].kind >= PART_KINDS;
    }
    return courier.in.failed ? err_set(err, RC_INVALID, "the list of parts is malformed") : RC_OK;
}

struct member_part {
    struct map_node node;
    struct backup_part part;
};

static struct backup_part *part_at(struct map_node *node)
{
    return node ? &CONTAINER_OF(node, struct member_part, node)->part : NULL;
}

void part_set_add(struct part_set *set, const struct backup_summary *summary)
{
    for (size_t i = 0; i < summary->part_count; i++) {
        const struct backup_part *part = &summary->parts[i];
        struct backup_part *known = part_at(map_find(&set->by_id, KEY_OF(part->id)));
        if (known) {
            *known = *part;
        } else {
            struct member_part *added = ARENA_NEW(&set->arena, struct member_part);
            added->part = *part;
            map_add(&set->by_id, &added->node, KEY_OF(added->part.id));
        }
    }
}

const struct backup_part *part_set_find(const struct part_set *set, struct range_id id)
{
    return part_at(map_find(&set->by_id, KEY_OF(id)));
}

void part_set_list(const struct part_set *set, struct arena *arena, struct backup_summary *out)
{
    out->parts = arena_alloc(arena, map_count(&set->by_id) * sizeof *out->parts);
    out->part_count = 0;
    for (struct map_node *node = map_first(&set->by_id); node; node = map_next(node)) {
        out->parts[out->part_count++] = *part_at(node);
    }
}

void part_set_free(struct part_set *set)
{
    map_clear(&set->by_id);
    arena_free(&set->arena);
    *set = (struct part_set){0};
}

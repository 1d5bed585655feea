/* An entry is an origin and a number, each of fixed width. */
#include "documents/vector.h"

enum {
    ORIGIN_SIZE = sizeof(uint32_t),
    NUMBER_SIZE = sizeof(uint64_t),
    ENTRY_SIZE = ORIGIN_SIZE + NUMBER_SIZE
};

/* In the number of an entry that covers its member's other origins too. */
static const uint64_t FOLDED_BIT = VECTOR_ALL_NUMBERS + 1;

struct entry {
    struct version_name name;
    bool is_folded;
};

static struct entry entry_at(struct slice vector, size_t place)
{
    const char *bytes = vector.ptr + place * ENTRY_SIZE;
    uint64_t number = binary_load(bytes + ORIGIN_SIZE, NUMBER_SIZE);
    return (struct entry){{(uint32_t)binary_load(bytes, ORIGIN_SIZE), number & ~FOLDED_BIT},
                          (number & FOLDED_BIT) != 0};
}

static void set_entry(struct buffer *vector, size_t place, struct entry entry)
{
    char *bytes = vector->data + place * ENTRY_SIZE;
    binary_store(bytes, entry.name.origin, ORIGIN_SIZE);
    binary_store(bytes + ORIGIN_SIZE, entry.name.number | (entry.is_folded ? FOLDED_BIT : 0),
                 NUMBER_SIZE);
}

static bool entry_covers(struct entry entry, struct version_name name)
{
    bool applies = entry.is_folded ? origin_member(entry.name.origin) == origin_member(name.origin)
                                   : entry.name.origin == name.origin;
    return applies && entry.name.number >= name.number;
}

size_t vector_count(struct slice vector)
{
    return vector.len / ENTRY_SIZE;
}

struct version_name vector_entry(struct slice vector, size_t place)
{
    return entry_at(vector, place).name;
}

bool vector_covers(struct slice vector, struct version_name name)
{
    for (size_t i = vector_count(vector); i-- > 0;) {
        if (entry_covers(entry_at(vector, i), name)) {
            return true;
        }
    }
    return false;
}

bool vector_includes(struct slice vector, struct slice other)
{
    for (size_t i = 0; i < vector_count(other); i++) {
        if (!vector_covers(vector, vector_entry(other, i))) {
            return false;
        }
    }
    return true;
}

uint64_t vector_highest(struct slice vector, uint32_t member)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < vector_count(vector); i++) {
        struct version_name name = vector_entry(vector, i);
        if (origin_member(name.origin) == member) {
            highest = max_u64(highest, name.number);
        }
    }
    return highest;
}

/* Adds the entry in place of those that it covers. */
static void add(struct buffer *vector, struct entry entry)
{
    size_t kept = 0;
    for (size_t i = 0; i < vector_count(buffer_slice(vector)); i++) {
        struct entry old = entry_at(buffer_slice(vector), i);
        if (!entry_covers(entry, old.name) || (old.is_folded && !entry.is_folded)) {
            set_entry(vector, kept++, old);
        }
    }
    vector->len = kept * ENTRY_SIZE;
    buffer_reserve(vector, ENTRY_SIZE);
    vector->len += ENTRY_SIZE;
    set_entry(vector, kept, entry);
}

void vector_raise(struct buffer *vector, struct version_name name)
{
    /* The origin that is writing is usually the last. */
    size_t count = vector_count(buffer_slice(vector));
    struct entry last = count > 0 ? entry_at(buffer_slice(vector), count - 1) : (struct entry){0};
    if (count > 0 && last.name.origin == name.origin && !last.is_folded) {
        last.name.number = max_u64(last.name.number, name.number);
        set_entry(vector, count - 1, last);
    } else if (!vector_covers(buffer_slice(vector), name)) {
        add(vector, (struct entry){name});
    }
}

static bool has_fold_through(struct slice vector, struct version_name name)
{
    for (size_t i = 0; i < vector_count(vector); i++) {
        if (entry_at(vector, i).is_folded && entry_covers(entry_at(vector, i), name)) {
            return true;
        }
    }
    return false;
}

void vector_join(struct buffer *vector, struct slice other)
{
    for (size_t i = 0; i < vector_count(other); i++) {
        struct entry entry = entry_at(other, i);
        if (!entry.is_folded) {
            vector_raise(vector, entry.name);
        } else if (!has_fold_through(buffer_slice(vector), entry.name)) {
            add(vector, entry);
        }
    }
}

/* The member's lowest entry that is not folded, if the member has too many. */
static bool find_surplus(struct slice vector, uint32_t member, size_t kept_apart,
                         struct version_name *out)
{
    size_t count = 0;
    for (size_t i = 0; i < vector_count(vector); i++) {
        struct entry entry = entry_at(vector, i);
        if (origin_member(entry.name.origin) == member && !entry.is_folded &&
            (count++ == 0 || entry.name.number < out->number)) {
            *out = entry.name;
        }
    }
    return count > kept_apart;
}

void vector_fold(struct buffer *vector, size_t kept_apart,
                 bool (*is_everywhere)(const void *context, struct version_name name),
                 const void *context)
{
    for (uint32_t member = 0;
         member < MAX_REGIONS && vector_count(buffer_slice(vector)) > kept_apart; member++) {
        struct version_name oldest = {0};
        while (find_surplus(buffer_slice(vector), member, kept_apart, &oldest) &&
               is_everywhere(context, oldest)) {
            add(vector, (struct entry){oldest, true});
        }
    }
}

#include "documents/catalog/topology.h"

#include "base/random.h"

#include <stdio.h>

enum {
    SECRET_BYTES = 32
};

const char *member_state_name(enum member_state state)
{
    static const char *const names[MEMBER_STATES] = {"unused", "joining", "active", "leaving",
                                                     "removed"};
    return names[state];
}

void topology_found(struct topology *out, uint64_t now_ms)
{
    *out = (struct topology){
        .members[0] = {.state = MEMBER_ACTIVE, .joined_ms = now_ms, .name = DEFAULT_REGION_NAME},
        .own_joined_ms = now_ms,
    };
    random_fill(&out->account_id, sizeof out->account_id);
    char bytes[SECRET_BYTES];
    struct buffer secret = {0};
    random_fill(bytes, sizeof bytes);
    hex_encode(&secret, slice_of(bytes, sizeof bytes));
    memcpy(out->secret, secret.data, secret.len);
    buffer_free(&secret);
}

bool member_replicates(const struct member *member)
{
    return member->state != MEMBER_UNUSED && member->state != MEMBER_REMOVED;
}

size_t topology_list(const struct topology *topology, uint32_t out[MAX_REGIONS])
{
    const struct member *members = topology->members;
    size_t count = 0;
    for (uint32_t number = 0; number < MAX_REGIONS; number++) {
        if (!member_replicates(&members[number])) {
            continue;
        }
        size_t place = count++;
        for (; place > 0 && members[out[place - 1]].joined_ms > members[number].joined_ms;
             place--) {
            out[place] = out[place - 1];
        }
        out[place] = number;
    }
    return count;
}

struct region_view topology_view(const struct topology *topology)
{
    const struct member *own = &topology->members[topology->own];
    struct region_view view = {
        .own = (uint8_t)topology->own,
        .state = (uint8_t)(own->joined_ms == topology->own_joined_ms ? own->state : MEMBER_REMOVED),
        .hub = NO_MEMBER,
        .is_failed = topology->drill.is_failed,
        .injects_faults = topology->drill.fault != FAULT_NONE,
    };
    for (uint32_t number = 0; number < MAX_REGIONS; number++) {
        if (topology->members[number].state != MEMBER_UNUSED) {
            view.member_span = (uint8_t)(number + 1);
        }
    }
    uint32_t listed[MAX_REGIONS];
    for (size_t i = topology_list(topology, listed); i-- > 0;) {
        if (listed[i] != topology->own) {
            view.peers |= (uint16_t)(1U << listed[i]);
        }
        if (topology->members[listed[i]].state == MEMBER_ACTIVE) {
            view.hub = (uint8_t)listed[i];
        }
    }
    return view;
}

uint32_t topology_find(const struct topology *topology, struct slice name)
{
    uint32_t number = 0;
    while (number < MAX_REGIONS && !(member_replicates(&topology->members[number]) &&
                                     slice_is_nocase(name, topology->members[number].name))) {
        number++;
    }
    return number;
}

enum rc region_name_check(struct slice name, struct err *err)
{
    if (name.len == 0 || name.len >= REGION_NAME_SIZE || !slice_is_alphanumeric_or(name, "-_")) {
        return err_set(err, RC_INVALID,
                       "a region's name must have 1 to %d letters, digits, - or _, and '%.*s' has "
                       "not",
                       REGION_NAME_SIZE - 1, SLICE_ARG(name));
    }
    return RC_OK;
}

/* A number is used again only when all have been, and then the one that was given out first. */
static uint32_t find_free_number(const struct topology *topology)
{
    const struct member *members = topology->members;
    uint32_t best = NO_MEMBER;
    for (uint32_t number = 0; number < MAX_REGIONS; number++) {
        if (!member_replicates(&members[number]) &&
            (best == NO_MEMBER || members[number].joined_ms < members[best].joined_ms)) {
            best = number;
        }
    }
    return best;
}

enum rc topology_admit(struct topology *topology, const struct member *candidate, uint64_t now_ms,
                       uint32_t *number, struct err *err)
{
    TRY(region_name_check(slice_from(candidate->name), err));
    *number = topology_find(topology, slice_from(candidate->name));
    if (*number != NO_MEMBER) {
        const struct member *namesake = &topology->members[*number];
        if (namesake->state == MEMBER_JOINING &&
            strcmp(namesake->addresses, candidate->addresses) == 0) {
            return RC_OK;
        }
        return err_set(err, RC_EXISTS,
                       "the account has a region named '%s'; choose another name, or remove that "
                       "one first",
                       namesake->name);
    }
    *number = find_free_number(topology);
    if (*number == NO_MEMBER) {
        return err_set(err, RC_QUOTA, "an account may have %d regions", MAX_REGIONS);
    }
    struct member member = *candidate;
    member.state = MEMBER_JOINING;
    member.joined_ms = now_ms;
    for (uint32_t other = 0; other < MAX_REGIONS; other++) {
        member.joined_ms = max_u64(member.joined_ms, topology->members[other].joined_ms + 1);
    }
    topology->members[*number] = member;
    return RC_OK;
}

static bool member_is_newer(const struct member *a, const struct member *b)
{
    if (a->joined_ms != b->joined_ms) {
        return a->joined_ms > b->joined_ms;
    }
    if (a->state != b->state) {
        return a->state > b->state;
    }
    if (a->changed_ms != b->changed_ms) {
        return a->changed_ms > b->changed_ms;
    }
    int order = strcmp(a->addresses, b->addresses);
    order = order != 0 ? order : strcmp(a->endpoint, b->endpoint);
    order = order != 0 ? order : strcmp(a->name, b->name);
    return order > 0;
}

static bool key_is_newer(const struct shared_key *a, const struct shared_key *b)
{
    return a->changed_ms != b->changed_ms ? a->changed_ms > b->changed_ms
                                          : strcmp(a->text, b->text) > 0;
}

bool topology_merge(struct topology *topology, const struct topology *other)
{
    bool changed = false;
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        if (member_is_newer(&other->members[i], &topology->members[i])) {
            topology->members[i] = other->members[i];
            changed = true;
        }
    }
    for (size_t i = 0; i < SHARED_KEY_COUNT; i++) {
        if (key_is_newer(&other->keys[i], &topology->keys[i])) {
            topology->keys[i] = other->keys[i];
            changed = true;
        }
    }
    return changed;
}

static void take_text(struct reader *reader, char *out, size_t size)
{
    struct slice text = take_sized(reader);
    reader->failed |= text.len >= size;
    snprintf(out, size, "%.*s", SLICE_ARG(text));
}

void member_put(struct buffer *out, const struct member *member)
{
    put_varint(out, member->state);
    put_varint(out, member->joined_ms);
    put_varint(out, member->changed_ms);
    put_sized(out, slice_from(member->name));
    put_sized(out, slice_from(member->endpoint));
    put_sized(out, slice_from(member->addresses));
}

void member_take(struct reader *reader, struct member *out)
{
    out->state = (enum member_state)take_below(reader, MEMBER_STATES);
    out->joined_ms = take_varint(reader);
    out->changed_ms = take_varint(reader);
    take_text(reader, out->name, sizeof out->name);
    take_text(reader, out->endpoint, sizeof out->endpoint);
    take_text(reader, out->addresses, sizeof out->addresses);
}

static void put_drill(struct buffer *out, const struct drill *drill)
{
    put_varint(out, drill->is_isolated);
    put_varint(out, drill->is_failed);
    put_varint(out, drill->delay_ms);
    put_varint(out, drill->fault);
    put_varint(out, drill->fault_rate);
    put_varint(out, drill->latency_ms);
    put_varint(out, drill->fault_until_ms);
}

static void take_drill(struct reader *reader, struct drill *out)
{
    out->is_isolated = take_varint(reader) != 0;
    out->is_failed = take_varint(reader) != 0;
    out->delay_ms = take_varint(reader);
    out->fault = (enum injected_fault)take_below(reader, FAULT_KINDS);
    out->fault_rate = take_varint(reader);
    out->latency_ms = take_varint(reader);
    out->fault_until_ms = take_varint(reader);
}

void topology_put(struct buffer *out, const struct topology *topology)
{
    put_varint(out, topology->account_id);
    put_sized(out, slice_from(topology->secret));
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        member_put(out, &topology->members[i]);
    }
    for (size_t i = 0; i < SHARED_KEY_COUNT; i++) {
        put_varint(out, topology->keys[i].changed_ms);
        put_sized(out, slice_from(topology->keys[i].text));
    }
    put_varint(out, topology->own);
    put_varint(out, topology->own_joined_ms);
    put_drill(out, &topology->drill);
    put_varint(out, topology->is_draining);
}

void topology_take(struct reader *reader, struct topology *out)
{
    out->account_id = take_varint(reader);
    take_text(reader, out->secret, sizeof out->secret);
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        member_take(reader, &out->members[i]);
    }
    for (size_t i = 0; i < SHARED_KEY_COUNT; i++) {
        out->keys[i].changed_ms = take_varint(reader);
        take_text(reader, out->keys[i].text, sizeof out->keys[i].text);
    }
    out->own = (uint32_t)take_below(reader, MAX_REGIONS);
    out->own_joined_ms = take_varint(reader);
    take_drill(reader, &out->drill);
    out->is_draining = take_varint(reader) != 0;
}

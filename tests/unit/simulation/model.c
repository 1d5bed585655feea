#include "simulation/model.h"

static bool is_before(struct version_name a, struct version_name b)
{
    return a.number != b.number ? a.number < b.number : a.origin < b.origin;
}

int model_find(const struct key *key, struct version_name name)
{
    for (int i = 0; i < key->write_count; i++) {
        if (key->writes[i].name.origin == name.origin &&
            key->writes[i].name.number == name.number) {
            return i;
        }
    }
    return ABSENT;
}

write_set model_past(const struct key *key, write_set writes)
{
    write_set past = 0;
    WRITE_SET_EACH (i, writes) {
        past |= key->writes[i].knew;
    }
    return past;
}

write_set model_with_past(const struct key *key, write_set writes)
{
    return writes | model_past(key, writes);
}

write_set model_gone_without_cause(const struct key *key)
{
    return model_with_past(key, key->orphaned) | model_past(key, key->collected & key->rolled_back);
}

bool model_has_expired(const struct write *write, int32_t default_ttl, uint64_t wall_ms)
{
    int32_t seconds = write->ttl == TTL_UNSET ? default_ttl : write->ttl;
    return default_ttl != TTL_UNSET && seconds != TTL_NEVER &&
           write->written_ms / 1000 + (uint64_t)seconds <= wall_ms / 1000;
}

bool model_may_have_expired(const struct key *key, int write, uint64_t latest_ms)
{
    const struct container *container = key->container;
    int32_t shortest = container->shortest_default_ttl;
    return container->has_had_ttl &&
           model_has_expired(&key->writes[write], shortest == TTL_UNSET ? TTL_NEVER : shortest,
                             latest_ms);
}

bool model_may_lose_unique_key(const struct key *key, int write)
{
    const struct write *own = &key->writes[write];
    for (size_t i = 0; key->container->has_unique_key && i < KEYS_PER_CONTAINER; i++) {
        const struct key *other = &key->container->keys[i];
        bool shares_partition = other != key && strcmp(other->partition, key->partition) == 0;
        for (int j = 0; shares_partition && j < other->write_count; j++) {
            const struct write *rival = &other->writes[j];
            if (!rival->deletes && rival->unique_value == own->unique_value &&
                is_before(rival->created, own->created)) {
                return true;
            }
        }
    }
    return false;
}

bool model_has_concurrent(const struct key *key, int write)
{
    for (int i = 0; i < key->write_count; i++) {
        if (i != write && !(key->writes[i].knew & only(write)) &&
            !(key->writes[write].knew & only(i))) {
            return true;
        }
    }
    return key->has_false_rivals;
}

static bool beats(enum policy policy, const struct write *a, const struct write *b)
{
    if (a->deletes != b->deletes) {
        return a->deletes;
    }
    if (policy == BY_RANK && a->rank != b->rank) {
        return a->rank > b->rank;
    }
    return a->written_ms != b->written_ms ? a->written_ms > b->written_ms
                                          : is_before(b->name, a->name);
}

static int winner_of(const struct key *key, write_set rivals)
{
    int best = ABSENT;
    WRITE_SET_EACH (i, rivals) {
        if (best == ABSENT || beats(key->container->policy, &key->writes[i], &key->writes[best])) {
            best = i;
        }
    }
    return best;
}

static bool may_be_hidden(const struct key *key, int write, uint64_t latest_ms)
{
    return key->writes[write].deletes || model_may_have_expired(key, write, latest_ms) ||
           model_may_lose_unique_key(key, write);
}

bool model_allows(const struct key *key, write_set known, int shown, uint64_t latest_ms)
{
    if (key->has_false_rivals) {
        return shown == ABSENT || (known & only(shown)) != 0;
    }
    write_set rivals = known & ~model_past(key, known);
    for (;;) {
        int winner = winner_of(key, rivals);
        if (winner == shown || (shown == ABSENT && may_be_hidden(key, winner, latest_ms))) {
            return true;
        }
        if (!((key->pardoned | model_gone_without_cause(key)) & only(winner))) {
            return false;
        }
        rivals &= ~only(winner);
    }
}

#include "simulation/clients.h"

#include <stdio.h>

enum {
    SESSIONS = 4
};

static struct session sessions[SESSIONS];

void sessions_begin(void)
{
    memset(sessions, 0, sizeof sessions);
}

struct session *any_session(void)
{
    struct session *session = &ANY_OF(sessions);
    return session->is_busy ? NULL : session;
}

bool session_may_read(struct session *session, const struct container *container,
                      const struct resource *resource, struct range *range)
{
    bool is_served =
        session_is_served(resource, range, &session->marks[container->index][range->ordinal]);
    tallies[TALLY_READS_HELD_BACK] += !is_served;
    return is_served;
}

void session_take_marks(struct session *session, const struct container *container,
                        const struct range *range)
{
    struct session_marks given = session_marks_of(range);
    uint64_t *own = session->marks[container->index][range->ordinal].numbers;
    for (size_t member = 0; member < MAX_REGIONS; member++) {
        own[member] = max_u64(own[member], given.numbers[member]);
    }
}

void check_shown(struct session *session, const struct region *region, const struct key *key,
                 write_set known, int shown)
{
    require(model_allows(key, known, shown, world_latest_ms()),
            "r%u shows write %d of c%zu/%s, which the policy does not call for among %#llx",
            region->index, shown, key->container->index, key->id, (unsigned long long)known);
    if (!session) {
        return;
    }
    write_set *seen = &session->seen.of[key->index];
    write_set missed = *seen & ~key->waived & ~known;
    trace("session %td reads write %d of c%zu/%s in r%u", session - sessions, shown,
          key->container->index, key->id, region->index);
    require(missed == 0, "session %td goes back: r%u lacks write %d of c%zu/%s", session - sessions,
            region->index, first_write(missed, 0), key->container->index, key->id);
    *seen |= model_with_past(key, only(shown)) | (known & ~region->unpublished.of[key->index]);
}

bool has_serial(const struct version *version, int serial)
{
    char text[32];
    size_t len = (size_t)snprintf(text, sizeof text, "\"serial\":%d,", serial);
    return memmem(version->body.ptr, version->body.len, text, len) != NULL;
}

int identify_version(const struct key *key, const struct version *version)
{
    int write = model_find(key, version->name);
    require(write != ABSENT, "c%zu/%s has a version that nobody wrote", key->container->index,
            key->id);
    require(has_serial(version, key->writes[write].serial),
            "write %d of c%zu/%s has another's body", write, key->container->index, key->id);
    return write;
}

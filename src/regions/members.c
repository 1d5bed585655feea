/* members.c: regions join and leave. */
#include "regions/state.h"

static const uint64_t JOIN_PATIENCE_MS = 10 * SECOND_MS;
/* Just inside the time for which a command waits. */
static const uint64_t DRAIN_PATIENCE_MS = 50 * SECOND_MS;

enum {
    PAUSE_MS = 10
};

enum rc regions_describe(struct documents *documents, const struct member *self, struct err *err)
{
    struct topology topology;
    documents_topology(documents, &topology);
    struct member *own = &topology.members[topology.own];
    struct region_view view = topology_view(&topology);
    bool is_renamed = self->name[0] != '\0' && strcmp(self->name, own->name) != 0;
    if (view.state == MEMBER_REMOVED) {
        return RC_OK;
    }
    if (is_renamed && view.peers != 0) {
        return err_set(err, RC_INVALID,
                       "this is the region '%s', and a region that has peers cannot be renamed",
                       own->name);
    }
    if (!is_renamed && strcmp(self->endpoint, own->endpoint) == 0 &&
        strcmp(self->addresses, own->addresses) == 0) {
        return RC_OK;
    }
    if (is_renamed) {
        memcpy(own->name, self->name, sizeof own->name);
    }
    memcpy(own->endpoint, self->endpoint, sizeof own->endpoint);
    memcpy(own->addresses, self->addresses, sizeof own->addresses);
    own->changed_ms = max_u64(own->changed_ms + 1, documents_host(documents)->wall_ms());
    return documents_merge_topology(documents, &topology, err);
}

enum rc regions_fetch_welcome(struct invitation invitation, struct buffer *out, struct err *err)
{
    return call_inviter(invitation, CALL_WELCOME, SLICE_NONE, out, err);
}

/* The answer is the new member's number, and then the catalog, which begins with the topology. */
static enum rc admit(struct regions *regions, const struct member *candidate, struct buffer *answer,
                     struct err *err)
{
    struct documents *documents = regions->documents;
    struct topology topology;
    uint32_t number = 0;
    documents_topology(documents, &topology);
    TRY(topology_admit(&topology, candidate, documents_host(documents)->wall_ms(), &number, err));
    TRY(regions_change_topology(regions, &topology, err));
    struct buffer known = {0};
    put_varint(answer, number);
    documents_put_catalog(documents, &known, answer);
    buffer_free(&known);
    return RC_OK;
}

enum rc serve_admission(struct regions *regions, struct reader request, struct buffer *answer,
                        struct err *err)
{
    struct region_view view = documents_view(regions->documents);
    TRY(check_not_isolated(regions, err));
    if (view.hub == NO_MEMBER || view.state == MEMBER_REMOVED) {
        return err_set(err, RC_UNAVAILABLE, "that region is no longer in the account");
    }
    if (view.hub != view.own) {
        return call_member(regions, view.hub, CALL_ADMIT, request.rest, answer, err);
    }
    struct member candidate;
    member_take(&request, &candidate);
    if (request.failed) {
        return err_set(err, RC_INVALID, "the request to join is malformed");
    }
    pthread_mutex_lock(&regions->editing);
    enum rc rc = admit(regions, &candidate, answer, err);
    pthread_mutex_unlock(&regions->editing);
    return rc;
}

static enum rc take_admission(struct documents *documents, struct reader answer,
                              const struct member *self, struct err *err)
{
    uint32_t number = (uint32_t)take_below(&answer, MAX_REGIONS);
    struct slice catalog = answer.rest;
    struct topology topology;
    topology_take(&answer, &topology);
    if (answer.failed || !slice_is_nocase(slice_from(self->name), topology.members[number].name)) {
        return err_set(err, RC_UNAVAILABLE, "another region joined at the same moment; try again");
    }
    TRY(documents_join(documents, &topology, number, err));
    return documents_merge_catalog(documents, catalog, err);
}

enum rc regions_join(struct documents *documents, struct invitation invitation,
                     const struct member *self, struct err *err)
{
    struct buffer request = {0};
    struct buffer answer = {0};
    member_put(&request, self);
    enum rc rc = call_inviter(invitation, CALL_ADMIT, buffer_slice(&request), &answer, err);
    if (rc == RC_OK) {
        rc = take_admission(documents, (struct reader){buffer_slice(&answer)}, self, err);
    }
    buffer_free(&request);
    buffer_free(&answer);
    return rc;
}

void regions_introduce(struct documents *documents, struct slice address)
{
    struct topology topology;
    struct buffer request = {0};
    struct buffer answer = {0};
    struct err err;
    documents_topology(documents, &topology);
    member_put(&request, &topology.members[topology.own]);
    call_inviter((struct invitation){address, slice_from(topology.secret)}, CALL_INTRODUCE,
                 buffer_slice(&request), &answer, &err);
    buffer_free(&request);
    buffer_free(&answer);
}

enum rc serve_introduction(struct regions *regions, struct reader request, struct buffer *answer,
                           struct err *err)
{
    (void)answer;
    struct topology topology;
    struct member member;
    documents_topology(regions->documents, &topology);
    member_take(&request, &member);
    for (size_t i = 0; i < MAX_REGIONS && !request.failed; i++) {
        if (topology.members[i].joined_ms == member.joined_ms) {
            topology.members[i] = member;
        }
    }
    return documents_merge_topology(regions->documents, &topology, err);
}

void regions_await_joining(struct regions *regions)
{
    uint64_t deadline_ms = clock_steady_ms() + JOIN_PATIENCE_MS;
    if (documents_view(regions->documents).state != MEMBER_JOINING) {
        return;
    }
    while (documents_view(regions->documents).state == MEMBER_JOINING &&
           clock_steady_ms() < deadline_ms) {
        clock_sleep_ms(PAUSE_MS);
    }
    await_spread(regions);
}

enum rc regions_check_staying(const struct documents *documents, struct err *err)
{
    enum member_state state = documents_view(documents).state;
    if (state >= MEMBER_LEAVING) {
        return err_set(err, RC_FORBIDDEN, "this region %s its account; ask one that is staying",
                       state == MEMBER_LEAVING ? "is leaving" : "has been removed from");
    }
    return RC_OK;
}

static enum rc set_state(struct regions *regions, uint32_t member, enum member_state state,
                         struct err *err)
{
    struct topology topology;
    documents_topology(regions->documents, &topology);
    topology.members[member].state = state;
    return regions_change_topology(regions, &topology, err);
}

static enum rc look_at_link(struct regions *regions, uint32_t member, struct link_state *out,
                            struct err *err)
{
    struct link_survey survey;
    TRY(documents_survey_links(regions->documents, SLICE_NONE, &survey, err));
    *out = survey.links[member];
    return RC_OK;
}

/* Once this region has the last write, the others get it from here. */
static enum rc drain(struct regions *regions, uint32_t member, struct slice name, struct err *err)
{
    struct link_state link;
    TRY(look_at_link(regions, member, &link, err));
    if (!link.is_connected && !link.is_drained) {
        return err_set(err, RC_UNAVAILABLE,
                       "the region '%.*s' is out of reach, and may have writes that no other has; "
                       "bring it back, or force its removal and lose those",
                       SLICE_ARG(name));
    }
    TRY(set_state(regions, member, MEMBER_LEAVING, err));
    uint64_t deadline_ms = clock_steady_ms() + DRAIN_PATIENCE_MS;
    while (!link.is_drained && clock_steady_ms() < deadline_ms && !regions->is_retiring) {
        clock_sleep_ms(PAUSE_MS);
        TRY(look_at_link(regions, member, &link, err));
    }
    if (!link.is_drained) {
        return err_set(err, RC_TIMEOUT,
                       "the region '%.*s' has stopped serving, and is still handing over its "
                       "writes; ask again",
                       SLICE_ARG(name));
    }
    return RC_OK;
}

enum rc regions_remove(struct regions *regions, struct slice name, bool is_forced, struct err *err)
{
    struct region_view view = documents_view(regions->documents);
    uint32_t member = 0;
    TRY(find_member(regions, name, &member, err));
    if (member == view.own) {
        return err_set(err, RC_INVALID, "%s",
                       view.peers == 0 ? "an account's last region cannot be removed"
                                       : "a region cannot remove itself; ask one that is staying");
    }
    if (view.state != MEMBER_ACTIVE) {
        return err_set(err, RC_INVALID, "this region is %s; ask one that is active",
                       member_state_name(view.state));
    }
    if (!is_forced) {
        TRY(drain(regions, member, name, err));
    }
    return set_state(regions, member, MEMBER_REMOVED, err);
}

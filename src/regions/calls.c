#include "regions/state.h"
#include "tls/shared_key.h"

enum {
    /* For a caller that knows no member yet. */
    ANY_MEMBER = 0,
    QUICK_PATIENCE_MS = 3000,
    PATIENCE_MS = 20000,
    LONG_PATIENCE_MS = 40000,
    LONGEST_WAIT_MS = 250
};

static enum rc serve_welcome(struct regions *regions, struct reader request, struct buffer *answer,
                             struct err *err)
{
    (void)request;
    (void)err;
    regions->backend.write_welcome(regions->backend.context, answer);
    return RC_OK;
}

static enum rc serve_question(struct regions *regions, struct reader request, struct buffer *answer,
                              struct err *err)
{
    return regions->backend.answer(regions->backend.context, request.rest, answer, err);
}

static const struct {
    enum rc (*serve)(struct regions *regions, struct reader request, struct buffer *answer,
                     struct err *err);
    int patience_ms;
} kinds[CALL_KINDS] = {
    [CALL_WELCOME] = {serve_welcome, PATIENCE_MS},
    [CALL_ADMIT] = {serve_admission, PATIENCE_MS},
    [CALL_INTRODUCE] = {serve_introduction, QUICK_PATIENCE_MS},
    [CALL_CHANGE_CATALOG] = {serve_catalog_change, PATIENCE_MS},
    [CALL_ASK] = {serve_question, PATIENCE_MS},
    [CALL_DRILL] = {serve_drill, PATIENCE_MS},
    [CALL_STATUS] = {serve_status, QUICK_PATIENCE_MS},
    [CALL_PAIR_ORDER] = {serve_pair_order, LONG_PATIENCE_MS},
    [CALL_PARTNER] = {serve_partner, QUICK_PATIENCE_MS},
};

/* A member is named by when it joined, which no other shares. */
static enum rc serve(struct regions *regions, struct reader frame, struct buffer *answer,
                     struct err *err)
{
    struct topology topology;
    documents_topology(regions->documents, &topology);
    TRY(wire_check_version(&frame, err));
    uint64_t addressee = take_varint(&frame);
    enum call_kind kind = (enum call_kind)take_below(&frame, CALL_KINDS);
    if (frame.failed) {
        return err_set(err, RC_INVALID, "the call is malformed");
    }
    if (addressee != ANY_MEMBER && addressee != topology.own_joined_ms) {
        return err_set(err, RC_UNAVAILABLE, "another region answers at its address");
    }
    return kinds[kind].serve(regions, frame, answer, err);
}

void call_serve(struct regions *regions, struct reader frame, struct buffer *out)
{
    struct buffer answer = {0};
    struct err err;
    err.code = serve(regions, frame, &answer, &err);
    carry_failure(&(struct courier){.out = out}, &err);
    buffer_append(out, buffer_slice(&answer));
    buffer_free(&answer);
}

struct outgoing_call {
    struct slice addresses;
    uint64_t addressee;
    SSL_CTX *tls;
    enum call_kind kind;
    struct slice request;

    struct buffer *answer;
    const atomic_bool *gives_up; /* Once that is true, it has little patience. May be NULL. */
    bool is_answered;
};

static enum rc take_answer(void *context, unsigned kind, struct reader frame, struct err *err)
{
    struct outgoing_call *call = context;
    call->is_answered = kind == WIRE_ANSWER;
    TRY(wire_take_outcome(&frame, err));
    buffer_append(call->answer, frame.rest);
    return RC_OK;
}

static enum rc exchange(struct trunk *trunk, struct outgoing_call *call, struct err *err)
{
    TRY(wire_dial(trunk, call->addresses, &(size_t){0}, call->tls, err));
    struct buffer frame = {0};
    put_varint(&frame, REPLICATION_VERSION);
    put_varint(&frame, call->addressee);
    put_varint(&frame, call->kind);
    buffer_append(&frame, call->request);
    trunk_send_bytes(trunk, WIRE_CALL, buffer_slice(&frame));
    buffer_free(&frame);

    uint64_t grace_ms = clock_steady_ms() + QUICK_PATIENCE_MS;
    uint64_t deadline_ms = clock_steady_ms() + (uint64_t)kinds[call->kind].patience_ms;
    while (!call->is_answered && clock_steady_ms() < deadline_ms) {
        if (call->gives_up && atomic_load(call->gives_up) && clock_steady_ms() > grace_ms) {
            break;
        }
        TRY(trunk_exchange(trunk, LONGEST_WAIT_MS, take_answer, call, err));
    }
    return call->is_answered ? RC_OK : err_set(err, RC_UNAVAILABLE, "it does not answer");
}

static enum rc make_call(struct outgoing_call *call, struct err *err)
{
    struct trunk trunk;
    trunk_init(&trunk);
    enum rc rc = exchange(&trunk, call, err);
    trunk_destroy(&trunk);
    return rc == RC_OK || call->is_answered ? rc : (err->code = RC_UNAVAILABLE);
}

enum rc call_member(struct regions *regions, uint32_t member, enum call_kind kind,
                    struct slice request, struct buffer *answer, struct err *err)
{
    struct topology topology;
    documents_topology(regions->documents, &topology);
    if (member == topology.own) {
        return kinds[kind].serve(regions, (struct reader){request}, answer, err);
    }
    const struct member *other = &topology.members[member];
    struct outgoing_call call = {
        slice_from(other->addresses), other->joined_ms, regions->dialing_tls, kind, request, answer,
        &regions->is_retiring};
    enum rc rc = make_call(&call, err);
    return rc == RC_UNAVAILABLE ? err_wrap(err, "the region '%s'", other->name) : rc;
}

enum rc call_inviter(struct invitation invitation, enum call_kind kind, struct slice request,
                     struct buffer *answer, struct err *err)
{
    SSL_CTX *tls = tls_shared_key_client(&invitation.secret);
    struct outgoing_call call = {invitation.address, ANY_MEMBER, tls, kind, request, answer};
    enum rc rc = make_call(&call, err);
    SSL_CTX_free(tls);
    if (rc != RC_OK && !call.is_answered) {
        return err_wrap(err, "no region with this secret answers at %.*s",
                        SLICE_ARG(invitation.address));
    }
    return rc;
}

enum rc find_member(struct regions *regions, struct slice name, uint32_t *member, struct err *err)
{
    struct topology topology;
    documents_topology(regions->documents, &topology);
    *member = topology_find(&topology, name);
    if (*member == NO_MEMBER) {
        return err_set(err, RC_NOT_FOUND, "the account has no region '%.*s'", SLICE_ARG(name));
    }
    return *member == topology.own ? RC_OK : regions_check_staying(regions->documents, err);
}

enum rc regions_ask(struct regions *regions, struct slice name, struct slice question,
                    struct buffer *out, struct err *err)
{
    uint32_t member = 0;
    TRY(find_member(regions, name, &member, err));
    return call_member(regions, member, CALL_ASK, question, out, err);
}

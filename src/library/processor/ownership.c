#include "library/processor/ownership.h"

#include "base/random.h"
#include "library/messaging/line.h"

#include <inttypes.h>

struct claim {
    struct slice owner; /* Empty if the partition is free. */
    struct slice etag;  /* Absent if it has no blob. */
};

static char *make_prefix(const struct hf_processor_options *options)
{
    char *given = mem_printf("%s/%s/%s/", options->space->remote.endpoint.host, options->entity,
                             options->stream->consumer_group);
    struct buffer prefix = {0};
    buffer_lowercase(&prefix, slice_of(given, strlen(given) + 1));
    free(given);
    return prefix.data;
}

static char *make_instance(const char *given)
{
    return given ? mem_string(slice_from(given)) : random_uuid_text();
}

enum hf_code register_open(struct group_register *group, const struct hf_processor_options *options,
                           struct hf_error *error)
{
    const struct hf_stream_options *stream = options->stream;
    const struct transport *transport = &options->space->transport;
    *group = (struct group_register){.prefix = make_prefix(options),
                                     .instance = make_instance(stream->instance),
                                     .ownership_ms = stream->ownership_ms};
    if (group->instance[0] == '\0' ||
        !slice_is_alphanumeric_or(slice_from(group->instance), "-_.:")) {
        return fail(error, HF_INVALID, "an instance's name is made of letters, digits and -_.:");
    }
    struct err cause;
    enum rc rc = blob_client_open(&group->blobs, slice_from(stream->blob_connection_string),
                                  slice_from(stream->blob_container), NULL, &cause);
    TRY_HF(pass_on(rc, &cause, error));
    transport_apply(transport, &group->blobs.endpoint);
    TRY_HF(hub_describe(options->space, options->entity, &group->hub, error));
    struct backoff backoff = backoff_start(transport->patience_ms);
    do {
        rc = blob_client_create_container(&group->blobs, &cause);
    } while (should_retry(rc, &backoff));
    return pass_on(rc, &cause, error);
}

void register_close(struct group_register *group)
{
    blob_client_close(&group->blobs);
    free(group->prefix);
    free(group->instance);
}

/* Gives each partition's blob of that kind, or NULL. */
static enum rc list(struct group_register *group, const char *kind, struct arena *arena,
                    const struct listed_blob ***out, struct err *err)
{
    *out = arena_zeroed(arena, group->hub.partition_count * sizeof(struct listed_blob *));
    char *prefix = mem_printf("%s%s/", group->prefix, kind);
    struct list blobs;
    enum rc rc = blob_client_list(&group->blobs, slice_from(prefix), arena, &blobs, err);
    free(prefix);
    LIST_EACH (node, &blobs) {
        const struct listed_blob *blob = CONTAINER_OF(node, struct listed_blob, in_list);
        uint64_t partition = 0;
        if (slice_to_u64(blob->name, &partition) && partition < group->hub.partition_count) {
            (*out)[partition] = blob;
        }
    }
    return rc;
}

/* A container that has been deleted is made again, and the next call succeeds. */
static enum rc mend(struct group_register *group, enum rc rc)
{
    struct err ignored;
    if (rc == RC_NOT_FOUND) {
        blob_client_create_container(&group->blobs, &ignored);
    }
    return rc;
}

static enum rc put(struct group_register *group, const char *kind, uint32_t partition,
                   struct blob_write write, struct err *err)
{
    char *name = mem_printf("%s%s/%" PRIu32, group->prefix, kind, partition);
    write.name = slice_from(name);
    enum rc rc = blob_client_put(&group->blobs, &write, err);
    free(name);
    return rc;
}

/* A blob's time is cut to the second. */
static bool was_written_before(const struct listed_blob *blob, uint64_t wall_ms)
{
    return blob->modified_ms + SECOND_MS <= wall_ms;
}

static enum rc read_claims(struct group_register *group, struct arena *arena, struct claim **out,
                           struct err *err)
{
    const struct listed_blob **blobs = NULL;
    TRY(mend(group, list(group, "ownership", arena, &blobs, err)));
    *out = arena_zeroed(arena, group->hub.partition_count * sizeof **out);
    for (uint32_t i = 0; i < group->hub.partition_count; i++) {
        if (blobs[i]) {
            bool has_lapsed = was_written_before(blobs[i], clock_wall_ms() - group->ownership_ms);
            (*out)[i] =
                (struct claim){has_lapsed ? SLICE_NONE : listed_blob_metadata(blobs[i], "ownerid"),
                               blobs[i]->etag};
        }
    }
    return RC_OK;
}

static enum rc write_claim(struct group_register *group, uint32_t partition, struct claim claim,
                           struct err *err)
{
    struct blob_write write = {.metadata = {{SLICE("x-ms-meta-ownerid"), claim.owner}},
                               .is_conditional = true,
                               .etag = claim.etag};
    return put(group, "ownership", partition, write, err);
}

static uint32_t count_owned_by(const struct claim *claims, uint32_t count, struct slice owner)
{
    uint32_t owned = 0;
    for (uint32_t i = 0; i < count; i++) {
        owned += slice_equal(claims[i].owner, owner);
    }
    return owned;
}

/* Free ones up to a fair share; then one from whoever has the most, while that evens things out.
 * Returns `count` if it should claim no more. */
static uint32_t next_to_claim(const struct claim *claims, uint32_t count, struct slice us)
{
    uint32_t ours = count_owned_by(claims, count, us);
    uint32_t owners = 1;
    uint32_t free_one = count;
    uint32_t richest_one = count;
    uint32_t most = ours + 1;
    for (uint32_t i = 0; i < count; i++) {
        struct slice owner = claims[i].owner;
        if (owner.len == 0) {
            free_one = i;
        } else if (!slice_equal(owner, us) && count_owned_by(claims, i, owner) == 0) {
            uint32_t theirs = count_owned_by(claims, count, owner);
            owners++;
            richest_one = theirs > most ? i : richest_one;
            most = theirs > most ? theirs : most;
        }
    }
    return free_one < count && ours * owners < count ? free_one : richest_one;
}

static struct slice own_name(const struct group_register *group)
{
    return slice_of(group->instance, strlen(group->instance));
}

static enum rc balance(struct group_register *group, struct arena *arena, bool *is_ours,
                       struct err *err)
{
    uint32_t count = group->hub.partition_count;
    struct slice us = own_name(group);
    struct claim *claims = NULL;
    TRY(read_claims(group, arena, &claims, err));
    for (uint32_t next; (next = next_to_claim(claims, count, us)) < count;) {
        claims[next].owner = us;
    }
    for (uint32_t i = 0; i < count; i++) {
        enum rc rc = slice_equal(claims[i].owner, us) ? write_claim(group, i, claims[i], err)
                                                      : RC_PRECONDITION;
        TRY(rc == RC_PRECONDITION ? RC_OK : rc);
        is_ours[i] = rc == RC_OK;
    }
    return RC_OK;
}

enum rc register_balance(struct group_register *group, bool *is_ours, struct err *err)
{
    struct arena arena = {0};
    enum rc rc = balance(group, &arena, is_ours, err);
    arena_free(&arena);
    return rc;
}

enum rc register_leave(struct group_register *group, struct err *err)
{
    struct arena arena = {0};
    struct claim *claims = NULL;
    enum rc rc = read_claims(group, &arena, &claims, err);
    for (uint32_t i = 0; i < group->hub.partition_count && rc == RC_OK; i++) {
        if (slice_equal(claims[i].owner, own_name(group))) {
            rc = write_claim(group, i, (struct claim){SLICE(""), claims[i].etag}, err);
            rc = rc == RC_PRECONDITION ? RC_OK : rc;
        }
    }
    arena_free(&arena);
    return rc;
}

enum rc register_read_checkpoints(struct group_register *group, struct checkpoint *out,
                                  struct err *err)
{
    struct arena arena = {0};
    const struct listed_blob **blobs = NULL;
    enum rc rc = list(group, "checkpoint", &arena, &blobs, err);
    for (uint32_t i = 0; i < group->hub.partition_count; i++) {
        /* One that is older than the hub was for another of the same name, and would skip events.
         */
        uint64_t sequence = 0;
        bool counts = blobs[i] && !was_written_before(blobs[i], group->hub.created_ms) &&
                      slice_to_u64(listed_blob_metadata(blobs[i], "sequencenumber"), &sequence) &&
                      sequence < INT64_MAX;
        out[i] = (struct checkpoint){counts ? (int64_t)sequence : -1};
    }
    arena_free(&arena);
    return rc;
}

enum rc register_write_checkpoint(struct group_register *group, uint32_t partition,
                                  const struct checkpoint *checkpoint, struct err *err)
{
    char digits[DECIMAL_MAX_SIZE];
    struct blob_write write = {
        .metadata = {
            {SLICE("x-ms-meta-sequencenumber"), decimal_of((uint64_t)checkpoint->sequence, digits)},
            {SLICE("x-ms-meta-offset"), slice_from(checkpoint->offset)},
        }};
    return put(group, "checkpoint", partition, write, err);
}

/* What the SDKs' tests cannot arrange for blobs: one turn for many ops, faults, and a wrong clock.
 */
#include "checkpoints/listing.h"
#include "support/rig.h"

static struct rig *rig;
static struct checkpoints *checkpoints;
static struct arena arena;

static void start(const struct site *site)
{
    rig = rig_new(site);
    assert_ok(checkpoints_open(&rig->host, &checkpoints, &test_err));
}

static void stop(void)
{
    rig_free(rig);
    checkpoints_close(checkpoints);
    arena_free(&arena);
}

/* To a container whose name is "box". The body is for BLOB_PUT. */
static struct blob_op *submit(enum blob_action action, const char *name, const char *body)
{
    struct blob_op *blob = ARENA_NEW(&arena, struct blob_op);
    blob->action = action;
    blob->container = SLICE("box");
    blob->name = slice_from(name);
    blob->body = slice_from(body);
    blob->arena = &arena;
    rig_prepare(rig, &blob->op);
    checkpoints_submit(checkpoints, blob);
    return blob;
}

static struct blob_op *perform(enum blob_action action, const char *name, const char *body)
{
    struct blob_op *blob = submit(action, name, body);
    assert_ok(rig_outcome(rig, &blob->op));
    return blob;
}

static void ops_of_one_turn_see_each_other_and_leave_no_bodies(void **state)
{
    start(*state);
    perform(CONTAINER_CREATE, NULL, NULL);
    perform(BLOB_PUT, "stored", "before");
    submit(BLOB_PUT, "unstored", "in this turn");
    submit(CONTAINER_DELETE, NULL, NULL);
    submit(CONTAINER_CREATE, NULL, NULL);
    struct blob_op *stored = submit(BLOB_READ, "stored", NULL);
    struct blob_op *unstored = submit(BLOB_READ, "unstored", NULL);
    submit(BLOB_PUT, "kept", "first");
    submit(BLOB_PUT, "kept", "second");
    struct blob_op *kept = submit(BLOB_READ, "kept", NULL);
    size_t commits = rig->faults.commits;
    assert_ok(rig_outcome(rig, &kept->op));
    assert_int_equal(rig->faults.commits, commits + 1);
    assert_slice_is(kept->body, "second");
    assert_fails(rig_outcome(rig, &stored->op), RC_NOT_FOUND, "no blob");
    assert_fails(rig_outcome(rig, &unstored->op), RC_NOT_FOUND, "no blob");
    assert_int_equal(rig_count_keys(rig, FAMILY_BODIES), 1);

    perform(BLOB_SET_METADATA, "kept", NULL);
    perform(BLOB_DELETE, "kept", NULL);
    assert_int_equal(rig_count_keys(rig, FAMILY_BODIES), 0);
    stop();
}

static void versions_rise_when_the_clock_has_gone_back(void **state)
{
    start(*state);
    perform(CONTAINER_CREATE, NULL, NULL);
    uint64_t before = perform(BLOB_PUT, "a", "")->record.version;
    perform(CONTAINER_DELETE, NULL, NULL);
    stop();

    start(*state);
    rig_now_ms -= HOUR_MS;
    assert_true(perform(CONTAINER_CREATE, NULL, NULL)->record.version > before);
    stop();
}

static bool count_entry(void *context, UNUSED struct slice name,
                        UNUSED const struct blob_record *record)
{
    ++*(size_t *)context;
    return true;
}

static void an_uncertain_commit_is_neither_acknowledged_nor_listed(void **state)
{
    start(*state);
    perform(CONTAINER_CREATE, NULL, NULL);
    rig->faults.next_commit = COMMIT_IS_UNCERTAIN;
    rig->faults.claims_fail = true;
    assert_fails(rig_outcome(rig, &submit(BLOB_PUT, "a", "")->op), RC_UNAVAILABLE, "");
    size_t count = 0;
    struct blob_listing listing = {
        .container = SLICE("box"),
        .max_count = 2,
        .visit = count_entry,
        .context = &count,
        .arena = &arena,
    };
    assert_fails(checkpoints_list(checkpoints, &listing, &test_err), RC_UNAVAILABLE, "reloading");

    rig->faults.claims_fail = false;
    uint64_t stored = perform(BLOB_DESCRIBE, "a", NULL)->record.version;
    assert_true(perform(BLOB_PUT, "a", "")->record.version > stored);
    count = 0;
    assert_ok(checkpoints_list(checkpoints, &listing, &test_err));
    assert_int_equal(count, 1);
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(ops_of_one_turn_see_each_other_and_leave_no_bodies),
        ON_BOTH_ENGINES(versions_rise_when_the_clock_has_gone_back),
        ON_BOTH_ENGINES(an_uncertain_commit_is_neither_acknowledged_nor_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

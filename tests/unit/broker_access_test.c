/* The access rules that the broker publishes are those that it has stored. */
#include "support/namespace.h"

static bool add_rule(void *context, struct slice entity, const struct access_rule *rule)
{
    buffer_printf(context, "%.*s=%.*s;", SLICE_ARG(entity), SLICE_ARG(rule->primary_key));
    return true;
}

static struct slice published(const char *name)
{
    struct buffer text = {0};
    broker_visit_access_rules(space.broker, slice_from(name), add_rule, &text);
    struct slice copy = arena_copy(&space.arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static enum rc administer(enum administration_action action, const char *name, const char *key)
{
    struct entity_description queue = {.settings = entity_settings_default(ENTITY_QUEUE)};
    queue.settings.access.count = key ? 1 : 0;
    queue.settings.access.rules[0] =
        (struct access_rule){SLICE("sender"), slice_from(key), .rights = RIGHT_SEND};
    return namespace_administer(action, name, &queue);
}

static void rules_follow_their_entity(void **state)
{
    namespace_start(*state);
    assert_ok(administer(ADMINISTER_CREATE, "Jobs", "one"));
    assert_slice_is(published(NULL), "jobs=one;");
    assert_ok(administer(ADMINISTER_CREATE, "other", "two"));
    namespace_restart();
    assert_slice_is(published("JOBS"), "jobs=one;");

    uint64_t version = broker_access_version(space.broker);
    assert_ok(administer(ADMINISTER_CREATE, "open", NULL));
    assert_int_equal(broker_access_version(space.broker), version);
    assert_ok(administer(ADMINISTER_UPDATE, "jobs", NULL));
    assert_int_not_equal(broker_access_version(space.broker), version);
    assert_slice_is(published(NULL), "other=two;");
    namespace_delete("other");
    assert_slice_is(published(NULL), "");
    namespace_stop();
}

/* Until the store can be read again, nobody knows what became of the commit. */
static void check_failed_commit(enum commit_fate fate, enum administration_action action,
                                const char *key, const char *before, const char *after)
{
    struct faulty_store *faults = &space.rig->faults;
    faults->next_commit = fate;
    faults->claims_fail = true;
    assert_fails(administer(action, "q", key), RC_UNAVAILABLE, "injected");
    assert_slice_is(published("q"), before);
    uint64_t version = broker_access_version(space.broker);

    faults->claims_fail = false;
    namespace_turn();
    assert_slice_is(published("q"), after);
    assert_true(strcmp(before, after) == 0 || broker_access_version(space.broker) != version);
}

static void a_failed_commit_publishes_only_what_was_stored(void **state)
{
    namespace_start(*state);
    check_failed_commit(COMMIT_IS_LOST, ADMINISTER_CREATE, "one", "", "");
    check_failed_commit(COMMIT_IS_UNCERTAIN, ADMINISTER_CREATE, "one", "", "q=one;");
    check_failed_commit(COMMIT_IS_LOST, ADMINISTER_UPDATE, "two", "q=one;", "q=one;");
    check_failed_commit(COMMIT_IS_UNCERTAIN, ADMINISTER_UPDATE, "two", "q=one;", "q=two;");
    check_failed_commit(COMMIT_IS_LOST, ADMINISTER_DELETE, NULL, "q=two;", "q=two;");
    check_failed_commit(COMMIT_IS_UNCERTAIN, ADMINISTER_DELETE, NULL, "q=two;", "");
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(rules_follow_their_entity),
        ON_BOTH_ENGINES(a_failed_commit_publishes_only_what_was_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/namespace.h"

struct test_namespace space;

static void open_broker(void)
{
    space.rig = rig_new(space.site);
    assert_ok(broker_open(&space.rig->host, 1, NULL, &space.broker, &test_err));
}

static void close_broker(void)
{
    rig_free(space.rig);
    broker_close(space.broker);
}

void namespace_start(struct site *site)
{
    space.site = site;
    open_broker();
}

void namespace_stop(void)
{
    close_broker();
    arena_free(&space.arena);
}

void namespace_restart(void)
{
    close_broker();
    site_reopen(space.site);
    open_broker();
}

void namespace_turn(void)
{
    struct transaction_op nothing = {0};
    assert_ok(PERFORM(broker_commit, &nothing, op));
}

void namespace_check_empty(void)
{
    const size_t own_keys = 1; /* The last entity number. */
    namespace_turn();
    assert_int_equal(rig_count_keys(space.rig, FAMILY_DATA), own_keys);
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), 0);
}

struct entity_name name_at(const char *path)
{
    struct slice rest = slice_from(path);
    struct slice name = slice_cut(&rest, ':');
    return (struct entity_name){name, rest.len > 0 ? rest : SLICE_NONE};
}

/* The copy's texts are in the namespace's arena. */
static struct entity_description copy_of(const struct entity_description *description)
{
    struct entity_description copy = *description;
    struct buffer settings = {0};
    entity_settings_put(&settings, &description->settings);
    struct reader reader = {.rest = arena_copy(&space.arena, buffer_slice(&settings))};
    entity_settings_take(&reader, &copy.settings);
    buffer_free(&settings);
    copy.name.name = arena_copy(&space.arena, copy.name.name);
    if (copy.name.subscription.ptr) {
        copy.name.subscription = arena_copy(&space.arena, copy.name.subscription);
    }
    return copy;
}

enum rc namespace_administer(enum administration_action action, const char *path,
                             struct entity_description *entity)
{
    struct entity_op request = {
        .action = action,
        .name = name_at(path),
        .kind = entity->kind,
        .settings = entity->settings,
    };
    enum rc rc = PERFORM(broker_administer, &request, op);
    if (rc == RC_OK) {
        *entity = copy_of(&request.description);
    }
    arena_free(&request.arena);
    return rc;
}

uint64_t namespace_create(enum entity_kind kind, const char *path, struct entity_settings settings)
{
    struct entity_description entity = {.kind = kind, .settings = settings};
    assert_ok(namespace_administer(ADMINISTER_CREATE, path, &entity));
    return entity.number;
}

uint64_t namespace_create_plain(enum entity_kind kind, const char *path)
{
    return namespace_create(kind, path, entity_settings_default(kind));
}

bool namespace_has(const char *path)
{
    enum rc rc = namespace_administer(ADMINISTER_DESCRIBE, path, &(struct entity_description){0});
    assert_true(rc == RC_OK || rc == RC_NOT_FOUND);
    return rc == RC_OK;
}

struct entity_description namespace_describe(const char *path)
{
    struct entity_description entity = {0};
    assert_ok(namespace_administer(ADMINISTER_DESCRIBE, path, &entity));
    return entity;
}

void namespace_update(const char *path, struct entity_settings settings)
{
    struct entity_description entity = namespace_describe(path);
    entity.settings = settings;
    assert_ok(namespace_administer(ADMINISTER_UPDATE, path, &entity));
}

void namespace_set_status(const char *path, enum entity_status status)
{
    struct entity_settings settings = namespace_describe(path).settings;
    settings.status = status;
    namespace_update(path, settings);
}

void namespace_delete(const char *path)
{
    assert_ok(namespace_administer(ADMINISTER_DELETE, path, &(struct entity_description){0}));
}

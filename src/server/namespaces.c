#include "server/namespaces.h"

#include "base/report.h"
#include "server/home.h"
#include "json/json.h"

static const struct access_rule *find_rule(const struct access_rules *access, struct slice name)
{
    for (size_t i = 0; i < access->count; i++) {
        if (slice_equal_nocase(access->rules[i].name, name)) {
            return &access->rules[i];
        }
    }
    return NULL;
}

static struct access_rules declared_rules(const struct declared_namespace *declared,
                                          struct slice root_key)
{
    struct access_rules access = {.count = 1};
    access.rules[0] = (struct access_rule){
        .name = SLICE(ROOT_KEY_NAME), .primary_key = root_key, .rights = ALL_RIGHTS};
    LIST_EACH (node, &declared->access) {
        const struct access_rule *rule = &DECLARED(node, struct declared_access)->rule;
        access.rules[slice_is_nocase(rule->name, ROOT_KEY_NAME) ? 0 : access.count++] = *rule;
    }
    return access;
}

/* Gives each rule that has no key the one that it had before, or a new one. Returns those. */
static struct access_rules supply_keys(struct access_rules *access,
                                       const struct access_rules *before, struct arena *arena)
{
    struct access_rules generated = {0};
    for (size_t i = 0; i < access->count; i++) {
        struct access_rule *rule = &access->rules[i];
        if (rule->primary_key.len == 0) {
            const struct access_rule *known = find_rule(before, rule->name);
            rule->primary_key = known ? known->primary_key : key_generate(KEY_MESSAGING, arena);
            generated.rules[generated.count++] =
                (struct access_rule){.name = rule->name, .primary_key = rule->primary_key};
        }
    }
    return generated;
}

static void take_hosts(struct namespace *space, const struct declared_namespace *declared,
                       struct arena *arena)
{
    struct slice *hosts = arena_alloc(arena, declared->hosts.count * sizeof *hosts);
    LIST_EACH (node, &declared->hosts) {
        hosts[space->host_count++] = DECLARED(node, struct declared_host)->declared.name;
    }
    space->hosts = hosts;
}

static enum rc open_namespace(struct region *region, const struct declared_namespace *declared,
                              struct slice root_key, struct err *err)
{
    struct arena *arena = &region->directory.arena;
    struct namespace_record *record =
        namespace_directory_enter(&region->directory, declared->declared.name);
    struct namespace *space = &region->namespaces.items[region->namespaces.count++];
    space->name = declared->declared.name;
    space->created_ms = record->created_ms;
    space->throttle.units = declared->messaging_units;
    space->autoscale = declared->autoscale;
    space->hub_throttle.kind = THROUGHPUT_UNITS;
    space->hub_throttle.units = declared->throughput_units;
    space->hub_throttle.max_units = declared->max_throughput_units;
    take_hosts(space, declared, arena);

    space->access = declared_rules(declared, root_key);
    struct access_rules generated = supply_keys(&space->access, &record->generated, arena);
    /* The key of a rule that has been removed is forgotten, so that it can never come back. A start
     * without any settings file removes nothing. */
    if (declared->declared.source) {
        record->generated = generated;
    }
    space->streams = region->streams;
    return broker_open(&region->host, record->shard, space->streams, &space->broker, err);
}

enum rc namespaces_open(struct region *region, const struct declarations *declarations,
                        struct slice root_key, struct err *err)
{
    const struct list *declared = &declarations->namespaces;
    region->namespaces.items = mem_zeroed(declared->count, sizeof(struct namespace));
    LIST_EACH (node, declared) {
        TRY(open_namespace(region, DECLARED(node, struct declared_namespace),
                           node == declared->first ? root_key : SLICE_NONE, err));
    }
    checkpoints_guard(region->checkpoints, &region->namespaces);
    return RC_OK;
}

void namespaces_report_unlisted(const struct region *region)
{
    LIST_EACH (node, &region->directory.records) {
        struct slice name = CONTAINER_OF(node, struct namespace_record, in_directory)->name;
        const struct namespace *space = NULL;
        struct err err;
        if (namespaces_find(&region->namespaces, name, &space, &err) != RC_OK) {
            report(SEVERITY_WARNING,
                   "no settings file lists the namespace '%.*s', so it is not served; its data is "
                   "kept",
                   SLICE_ARG(name));
        }
    }
}

enum rc namespaces_find(const struct namespaces *namespaces, struct slice name,
                        const struct namespace **out, struct err *err)
{
    *out = namespace_named(namespaces, name);
    if (!*out) {
        return err_set(err, RC_NOT_FOUND, "there is no namespace '%.*s'; see holdfast namespaces",
                       SLICE_ARG(name));
    }
    return RC_OK;
}

enum rc namespace_find_rule(const struct namespace *space, struct slice name,
                            const struct access_rule **out, struct err *err)
{
    *out = find_rule(&space->access, name.ptr ? name : SLICE(ROOT_KEY_NAME));
    if (!*out) {
        return err_set(err, RC_NOT_FOUND, "the namespace '%.*s' has no authorization rule '%.*s'",
                       SLICE_ARG(space->name), SLICE_ARG(name));
    }
    return RC_OK;
}

static void write_names(struct buffer *out, const struct namespace *space)
{
    buffer_text(out, ",\"hostNames\":[");
    for (size_t i = 0; i < space->host_count; i++) {
        json_write_separator(out);
        json_write_string(out, space->hosts[i]);
    }
    buffer_text(out, "],\"rules\":[");
    for (size_t i = 0; i < space->access.count; i++) {
        json_write_separator(out);
        json_write_string(out, space->access.rules[i].name);
    }
    buffer_byte(out, ']');
}

static void write_units(struct buffer *out, const char *name, uint64_t units)
{
    json_write_name(out, name);
    if (units > 0) {
        buffer_decimal(out, units);
    } else {
        buffer_text(out, "null");
    }
}

static void write_count(struct buffer *out, const char *name, uint64_t count)
{
    json_write_name(out, name);
    buffer_decimal(out, count);
}

static void write_namespace(struct buffer *out, const struct namespace *space)
{
    buffer_text(out, "{\"name\":");
    json_write_string(out, space->name);
    write_units(out, "messagingUnits", atomic_load(&space->throttle.units));
    write_units(out, "minimumMessagingUnits", space->autoscale.min_units);
    write_units(out, "maximumMessagingUnits", space->autoscale.max_units);
    write_count(out, "delays", atomic_load(&space->throttle.delays));
    write_count(out, "refusals", atomic_load(&space->throttle.refusals));
    write_units(out, "throughputUnits", atomic_load(&space->hub_throttle.units));
    write_units(out, "maximumThroughputUnits", space->hub_throttle.max_units);
    write_count(out, "hubDelays", atomic_load(&space->hub_throttle.delays));
    write_count(out, "hubRefusals", atomic_load(&space->hub_throttle.refusals));
    buffer_text(out, ",\"createdAt\":\"");
    clock_write_iso_date(out, space->created_ms);
    buffer_byte(out, '"');
    write_names(out, space);
    buffer_byte(out, '}');
}

void namespaces_write_list(struct buffer *out, const struct namespaces *namespaces)
{
    buffer_byte(out, '[');
    for (size_t i = 0; i < namespaces->count; i++) {
        json_write_separator(out);
        write_namespace(out, &namespaces->items[i]);
    }
    buffer_byte(out, ']');
}

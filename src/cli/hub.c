/* hub.c: `holdfast hub`, a client of the administration API on the operations port. */
#include "broker/broker.h"
#include "cli/confirm.h"
#include "cli/hub_report.h"
#include "cli/hub_settings.h"
#include "cli/remote.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"namespace", "NAME", "a namespace other than the default one"},
    {"json", NULL, "print JSON"},
    {"partitions", "N", "how many partitions it has, for good; 4 by default"},
    {"retention", "DURATION", "how long events are kept, such as 12h or P7D; 7d by default"},
    {"retention-size", "MB", "how much of them is kept; 0, the default, sets no limit"},
    {"max-event-size", "KB", "the largest event or batch; 1024 by default"},
    {"dead-letter-size", "MB", "the room for all its groups' dead letters; 1024 by default"},
    {"status", "STATUS", "Active, SendDisabled, ReceiveDisabled or Disabled"},
    {"metadata", "TEXT", "a note of your own"},
    {"group", "G", "a consumer group to create with it; may be repeated", .repeats = true},
    {"yes", NULL, "delete without asking"},
    {0},
};

struct work {
    const struct arguments *arguments;
    struct remote_namespace space;
    struct arena *arena;
    struct slice hub;
    struct slice group;
    struct err *err;
};

static bool wants_json(const struct work *work)
{
    return argument(work->arguments, "json") != NULL;
}

/* Takes the text of mem_printf into the arena. */
static struct slice keep(const struct work *work, char *text)
{
    struct slice kept = arena_copy(work->arena, slice_from(text));
    free(text);
    return kept;
}

static struct slice group_path(const struct work *work, struct slice group)
{
    return keep(work, entity_name_path((struct entity_name){work->hub, group, true}));
}

/* The API would as readily show or delete a queue of that name. */
static enum rc find_hub(const struct work *work, struct remote_entry *out)
{
    enum rc rc = remote_namespace_describe(&work->space, work->hub, work->arena, out, work->err);
    if (rc == RC_NOT_FOUND ||
        (rc == RC_OK && !slice_is(out->description->name, "EventHubDescription"))) {
        if (work->space.name) {
            return err_set(work->err, RC_NOT_FOUND, "there is no hub '%.*s' in a namespace '%s'",
                           SLICE_ARG(work->hub), work->space.name);
        }
        return err_set(work->err, RC_NOT_FOUND, "there is no hub '%.*s'; see holdfast hub list",
                       SLICE_ARG(work->hub));
    }
    return rc;
}

static enum rc list(const struct work *work)
{
    struct list hubs;
    TRY(remote_namespace_list(&work->space, SLICE("$Resources/EventHubs"), work->arena, &hubs,
                              work->err));
    return hub_report_list(&hubs, wants_json(work), work->err);
}

static enum rc show(const struct work *work)
{
    struct slice groups = keep(work, mem_printf("%s/ConsumerGroups", work->hub.ptr));
    struct slice partitions =
        keep(work, mem_printf("%s/" DEFAULT_CONSUMER_GROUP "/Partitions", groups.ptr));
    struct hub_details details;
    TRY(find_hub(work, &details.hub));
    TRY(remote_namespace_list(&work->space, groups, work->arena, &details.groups, work->err));
    TRY(remote_namespace_list(&work->space, partitions, work->arena, &details.partitions,
                              work->err));
    return hub_report_details(&details, wants_json(work), work->err);
}

/* A person gets one line, and a program the hub as it now is. */
static enum rc report_change(const struct work *work, const char *change)
{
    if (wants_json(work)) {
        return show(work);
    }
    if (work->group.ptr) {
        printf("%s the consumer group '%s' of '%s'.\n", change, work->group.ptr, work->hub.ptr);
    } else {
        printf("%s the hub '%s'.\n", change, work->hub.ptr);
    }
    return RC_OK;
}

static enum rc create_group(const struct work *work, struct slice name)
{
    return remote_namespace_create(&work->space, "ConsumerGroup", group_path(work, name), "",
                                   work->err);
}

/* Before anything is made, so that a mistake leaves no hub that lacks some of its groups. */
static enum rc check_new_groups(const struct arguments *arguments, struct err *err)
{
    const struct argument_list *groups = argument_list(arguments, "group");
    for (size_t i = 0; i < groups->count; i++) {
        struct slice name = slice_from(groups->values[i]);
        TRY(entity_name_check(ENTITY_CONSUMER_GROUP, name, err));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (slice_is_nocase(name, groups->values[earlier])) {
                return err_set(err, RC_USAGE, "--group %s is given twice", name.ptr);
            }
        }
    }
    return RC_OK;
}

static enum rc create(const struct work *work)
{
    const struct arguments *arguments = work->arguments;
    const char *settings = NULL;
    TRY(check_new_groups(arguments, work->err));
    TRY(hub_settings_write(arguments, NULL, work->arena, &settings, work->err));
    TRY(remote_namespace_create(&work->space, "EventHub", work->hub, settings, work->err));
    const struct argument_list *groups = argument_list(arguments, "group");
    for (size_t i = 0; i < groups->count; i++) {
        struct slice name = slice_from(groups->values[i]);
        if (!entity_is_default_group(ENTITY_CONSUMER_GROUP, name) &&
            create_group(work, name) != RC_OK) {
            return err_wrap(work->err, "the hub was created, but not its group '%s'", name.ptr);
        }
    }
    return report_change(work, "Created");
}

static enum rc update(const struct work *work)
{
    struct remote_entry hub;
    const char *settings = NULL;
    TRY(find_hub(work, &hub));
    TRY(hub_settings_write(work->arguments, hub.description, work->arena, &settings, work->err));
    TRY(remote_namespace_update(&work->space, "EventHub", work->hub, settings, work->err));
    return report_change(work, "Updated");
}

static enum rc delete_hub(const struct work *work)
{
    struct slice deed =
        keep(work,
             mem_printf("delete the hub '%s' with all its events and dead letters", work->hub.ptr));
    struct remote_entry hub;
    TRY(find_hub(work, &hub));
    TRY(confirm(work->arguments, deed.ptr, work->err));
    TRY(remote_namespace_delete(&work->space, work->hub, work->err));
    if (!wants_json(work)) {
        return report_change(work, "Deleted");
    }
    printf("{\"name\":\"%s\",\"deleted\":true}\n", work->hub.ptr); /* No name needs escapes. */
    return RC_OK;
}

static enum rc add_group(const struct work *work)
{
    struct remote_entry hub;
    TRY(find_hub(work, &hub));
    TRY(create_group(work, work->group));
    return report_change(work, "Added");
}

static enum rc remove_group(const struct work *work)
{
    struct slice path = group_path(work, work->group);
    struct slice deed = keep(
        work, mem_printf("remove the consumer group '%s' with its dead letters", work->group.ptr));
    struct remote_entry entry;
    TRY(find_hub(work, &entry));
    TRY(remote_namespace_describe(&work->space, path, work->arena, &entry, work->err));
    TRY(confirm(work->arguments, deed.ptr, work->err));
    TRY(remote_namespace_delete(&work->space, path, work->err));
    return report_change(work, "Removed");
}

/* The options that only some actions take. */
enum {
    TAKES_SETTINGS = 1,
    TAKES_GROUPS = 2,
    TAKES_YES = 4,
};

static const struct action {
    const char *name;
    const char *operands;
    size_t operand_count;
    unsigned takes;
    enum rc (*run)(const struct work *work);
    const char *help;
} actions[] = {
    {"create", "NAME", 1, TAKES_SETTINGS | TAKES_GROUPS, create,
     "make a hub, with the consumer group " DEFAULT_CONSUMER_GROUP},
    {"list", "", 0, 0, list, "list the hubs"},
    {"show", "NAME", 1, 0, show, "show a hub's settings, consumer groups and partitions"},
    {"update", "NAME", 1, TAKES_SETTINGS, update, "change the settings that are given"},
    {"delete", "NAME", 1, TAKES_YES, delete_hub, "delete a hub with its events"},
    {"add-group", "HUB G", 2, 0, add_group, "add a consumer group"},
    {"remove-group", "HUB G", 2, TAKES_YES, remove_group, "remove one with its dead letters"},
};

DEFINE_ACTION_AT(actions)

static bool takes_option(const struct action *action, const char *option)
{
    if (hub_option_is_setting(option)) {
        return action->takes & TAKES_SETTINGS;
    }
    if (strcmp(option, "group") == 0) {
        return action->takes & TAKES_GROUPS;
    }
    return strcmp(option, "yes") != 0 || (action->takes & TAKES_YES);
}

static enum rc check_usage(const struct action *action, const struct arguments *arguments,
                           struct err *err)
{
    if (arguments->operand_count != 1 + action->operand_count) {
        return err_set(err, RC_USAGE, "usage: holdfast hub %s [options] %s", action->name,
                       action->operands);
    }
    for (const struct command_option *option = options; option->name; option++) {
        if (argument(arguments, option->name) && !takes_option(action, option->name)) {
            return err_set(err, RC_USAGE, "hub %s has no option --%s", action->name, option->name);
        }
    }
    return RC_OK;
}

/* They become parts of paths, where a slash would lead to something else. */
static enum rc read_names(struct work *work)
{
    const struct arguments *arguments = work->arguments;
    if (arguments->operand_count > 1) {
        work->hub = slice_from(arguments->operands[1]);
        TRY(entity_name_check(ENTITY_HUB, work->hub, work->err));
    }
    if (arguments->operand_count > 2) {
        work->group = slice_from(arguments->operands[2]);
        TRY(entity_name_check(ENTITY_CONSUMER_GROUP, work->group, work->err));
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct remote remote;
    struct work work = {.arguments = arguments, .arena = &remote.arena, .err = err};
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    const struct action *action = &actions[index];
    TRY(check_usage(action, arguments, err));
    TRY(read_names(&work));
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        work.space.operations = &remote.operations;
        work.space.name = argument(arguments, "namespace");
        rc = action->run(&work);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command hub_command = {
    .name = "hub",
    .operands = "ACTION [NAME] [GROUP]",
    .min_operands = 1,
    .summary = "Create, list, change and delete event hubs and their consumer groups.",
    .options = options,
    .action_at = action_at,
    .run = run,
};

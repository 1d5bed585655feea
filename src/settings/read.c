/* read.c: tells the formats apart, and reads the top level of each. */
#include "base/file.h"
#include "settings/parse.h"
#include "settings/reading.h"

enum rc read_each(struct reading *reading, const struct node *object, const char *name,
                  enum rc (*read)(struct reading *reading, const struct node *item))
{
    const struct node *list = node_get(object, name);
    TRY(node_check_list(list, reading->err));
    NODE_EACH (item, list) {
        TRY(read(reading, item));
    }
    return RC_OK;
}

/* Its name means nothing: an emulator has one namespace, whatever it is called. */
static enum rc check_emulator_namespace(const struct node *source, const char *const *known,
                                        struct err *err)
{
    if (source != source->parent->children) {
        return node_refuse(source, err,
                           "the emulator's file has one namespace; declare further ones in "
                           "Holdfast's own format, which keeps them apart");
    }
    return node_check_members(source, known, err);
}

static enum rc read_service_bus_namespace(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Name", "Queues", "Topics", NULL};
    TRY(check_emulator_namespace(source, known, reading->err));
    return read_entities(reading, source);
}

static enum rc read_event_hubs_namespace(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Type", "Name", "Entities", NULL};
    TRY(check_emulator_namespace(source, known, reading->err));
    const struct node *type = node_get(source, "Type");
    if (type && !slice_is_nocase(type->text, "EventHub")) {
        return node_refuse(type, reading->err, "it must be EventHub");
    }
    return read_each(reading, source, "Entities", read_hub);
}

static enum rc read_emulator_file(struct reading *reading, const struct node *root)
{
    static const char *const known_at_top[] = {"UserConfig", "$schema", NULL};
    static const char *const known[] = {"Namespaces", "Logging", "NamespaceConfig", "LoggingConfig",
                                        NULL};
    static const char *const known_of_logging[] = {"Type", NULL};
    struct err *err = reading->err;
    const struct node *config = node_get(root, "UserConfig");
    TRY(node_check_members(root, known_at_top, err));
    TRY(node_check_members(config, known, err));
    TRY(node_check_members(node_get(config, "Logging"), known_of_logging, err));
    TRY(node_check_members(node_get(config, "LoggingConfig"), known_of_logging, err));
    TRY(read_each(reading, config, "Namespaces", read_service_bus_namespace));
    return read_each(reading, config, "NamespaceConfig", read_event_hubs_namespace);
}

static enum rc read_own_file(struct reading *reading, const struct node *root)
{
    static const char *const known[] = {NAMESPACE_MEMBERS, "Namespaces", "Databases", "$schema",
                                        NULL};
    TRY(node_check_members(root, known, reading->err));
    TRY(read_default_namespace(reading, root));
    TRY(read_each(reading, root, "Namespaces", read_namespace));
    return read_each(reading, root, "Databases", read_database);
}

static enum rc read_text(struct declarations *declarations, const char *path, struct slice text,
                         struct err *err)
{
    const struct node *root = NULL;
    TRY(node_parse(path, text, &declarations->arena, &root, err));
    struct reading reading = {
        .declarations = declarations,
        .arena = &declarations->arena,
        .err = err,
        .is_emulator_file = node_get(root, "UserConfig") != NULL,
        .space = DECLARED(declarations->namespaces.first, struct declared_namespace),
    };
    return reading.is_emulator_file ? read_emulator_file(&reading, root)
                                    : read_own_file(&reading, root);
}

static bool repeats_earlier(const struct buffer *texts, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (slice_equal(buffer_slice(&texts[earlier]), buffer_slice(&texts[index]))) {
            return true;
        }
    }
    return false;
}

enum rc declarations_read(const char *const *paths, size_t count, struct declarations *out,
                          struct err *err)
{
    *out = (struct declarations){0};
    struct declared_namespace *standard = ARENA_NEW(&out->arena, struct declared_namespace);
    standard->declared.name = SLICE(DEFAULT_NAMESPACE_NAME);
    enum rc rc = declarations_add(out, &out->namespaces, &standard->declared, err);

    struct buffer *texts = arena_zeroed(&out->arena, count * sizeof *texts);
    for (size_t i = 0; i < count && rc == RC_OK; i++) {
        rc = file_read(paths[i], &texts[i], err);
        if (rc == RC_OK && !repeats_earlier(texts, i)) {
            rc = read_text(out, paths[i], buffer_slice(&texts[i]), err);
        }
    }
    for (size_t i = 0; i < count; i++) {
        buffer_free(&texts[i]);
    }
    return rc;
}

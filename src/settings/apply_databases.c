/* apply_databases.c: databases in one round, and their containers in the next. */
#include "settings/apply.h"
#include "settings/reading.h"
#include "settings/round.h"

struct change {
    struct catalog_op op;
    struct list_node in_pass;
};

struct pass {
    struct application *application;
    struct documents *documents;
    struct round round;
    struct list changes;
    struct err *err;
};

/* Takes over the op's definition. */
static void submit(struct pass *pass, const struct declared_resource *declared,
                   struct catalog_op op)
{
    struct change *change = ARENA_NEW(&pass->round.arena, struct change);
    change->op = op;
    list_append(&pass->changes, &change->in_pass);
    if (!pass->application->rehearsal) {
        round_add(&pass->round, &change->op.op, NULL, declared->declared.source);
        documents_change_catalog(pass->documents, &change->op);
    }
}

/* `current` is NULL if the resource has yet to be created. */
static enum rc define(struct pass *pass, enum resource_kind kind, const struct declared *declared,
                      const struct resource *current, struct resource **out)
{
    struct json settings = {0};
    if (current) {
        TRY(json_parse(current->settings.text, &pass->round.arena, &settings, pass->err));
    }
    struct buffer text = {0};
    enum rc rc = write_definition(&text, kind, declared, &settings, pass->err);
    if (rc == RC_OK && resource_parse(kind, buffer_slice(&text), out, pass->err) != RC_OK) {
        rc = node_blame(declared->source, pass->err);
    }
    buffer_free(&text);
    return rc;
}

static enum rc create(struct pass *pass, enum resource_kind kind, uint32_t parent,
                      const struct declared_resource *declared)
{
    struct catalog_op op = {
        .action = CATALOG_CREATE, .number = parent, .throughput = declared->throughput};
    TRY(define(pass, kind, &declared->declared, NULL, &op.definition));
    submit(pass, declared, op);
    pass->application->created++;
    return RC_OK;
}

static enum rc change(struct pass *pass, const struct resource *current,
                      const struct declared_resource *declared)
{
    struct catalog_op op = {.action = CATALOG_REPLACE, .number = current->number};
    TRY(define(pass, current->kind, &declared->declared, current, &op.definition));
    if (settings_check_change(&current->settings, &op.definition->settings, pass->err) != RC_OK) {
        resource_release(op.definition);
        return node_blame(declared->declared.source, pass->err);
    }
    bool redefined = !slice_equal(current->settings.text, op.definition->settings.text);
    if (redefined) {
        submit(pass, declared, op);
    } else {
        resource_release(op.definition);
    }

    struct throughput wanted = declared->throughput;
    bool rescaled = wanted.units_per_second > 0 &&
                    (wanted.units_per_second != current->throughput.units_per_second ||
                     wanted.autoscale != current->throughput.autoscale);
    if (rescaled) {
        op = (struct catalog_op){
            .action = CATALOG_SET_THROUGHPUT, .number = current->number, .throughput = wanted};
        submit(pass, declared, op);
    }
    pass->application->changed += redefined || rescaled;
    return RC_OK;
}

static enum rc reconcile(struct pass *pass, enum resource_kind kind, uint32_t parent,
                         const struct list *scope)
{
    LIST_EACH (node, scope) {
        const struct declared_resource *declared = DECLARED(node, struct declared_resource);
        struct resource *current =
            documents_find_named(pass->documents, parent, kind, declared->declared.name);
        enum rc rc =
            current ? change(pass, current, declared) : create(pass, kind, parent, declared);
        resource_release(current);
        TRY(rc);
    }
    return RC_OK;
}

static enum rc reconcile_all(struct pass *pass)
{
    const struct list *databases = &pass->application->declarations->databases;
    TRY(reconcile(pass, RESOURCE_DATABASE, ACCOUNT_NUMBER, databases));
    TRY(round_wait(&pass->round, RC_OK, pass->err));
    LIST_EACH (node, databases) {
        const struct declared_resource *declared = DECLARED(node, struct declared_resource);
        struct resource *database = documents_find_named(
            pass->documents, ACCOUNT_NUMBER, RESOURCE_DATABASE, declared->declared.name);
        /* Only in a rehearsal can it be missing, and then nothing is in its containers' way. */
        enum rc rc =
            database ? reconcile(pass, RESOURCE_CONTAINER, database->number, &declared->containers)
                     : RC_OK;
        resource_release(database);
        TRY(rc);
    }
    return RC_OK;
}

enum rc apply_databases(struct application *application, struct documents *documents,
                        struct err *err)
{
    struct pass pass = {.application = application, .documents = documents, .err = err};
    round_init(&pass.round);
    enum rc rc = round_finish(&pass.round, reconcile_all(&pass), err);
    LIST_EACH (node, &pass.changes) {
        resource_release(CONTAINER_OF(node, struct change, in_pass)->op.definition);
    }
    round_free(&pass.round);
    return rc;
}

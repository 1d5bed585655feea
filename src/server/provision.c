#include "server/provision.h"

#include "base/report.h"
#include "broker/pairing.h"
#include "documents/account.h"
#include "server/namespaces.h"
#include "settings/apply.h"

/* A passive side has its partner's entities. */
static enum rc apply_unless_passive(struct application *application,
                                    const struct declared_namespace *declared,
                                    const struct namespace *space, struct err *err)
{
    enum rc rc = apply_entities(application, declared, space->broker, err);
    if (rc != RC_UNAVAILABLE || broker_serves(space->broker)) {
        return rc;
    }
    if (!application->rehearsal) {
        report(SEVERITY_INFO, "the namespace '%.*s' is passive, so its entities are not applied",
               SLICE_ARG(space->name));
    }
    return RC_OK;
}

static enum rc apply(struct region *region, struct application *application, struct err *err)
{
    const struct namespace *space = region->namespaces.items;
    LIST_EACH (node, &application->declarations->namespaces) {
        TRY(apply_unless_passive(application, DECLARED(node, struct declared_namespace), space++,
                                 err));
    }
    enum rc rc = apply_databases(application, region->documents, err);
    /* A region must be able to start while the one that changes the catalog is away. */
    if (rc == RC_UNAVAILABLE && documents_view(region->documents).peers != 0) {
        report(SEVERITY_WARNING, "going on without the settings' databases: %s", err->text);
        return RC_OK;
    }
    return rc;
}

enum rc provision(struct region *region, const struct declarations *declarations, struct err *err)
{
    struct application rehearsal = {.declarations = declarations, .rehearsal = true};
    struct application done = {.declarations = declarations};
    TRY(apply(region, &rehearsal, err));
    TRY(namespace_directory_save(&region->directory, err));
    TRY(apply(region, &done, err));

    if (done.created + done.changed + done.deleted_rules > 0) {
        report(SEVERITY_INFO, "settings applied: %zu created, %zu changed, %zu rules deleted",
               done.created, done.changed, done.deleted_rules);
    }
    namespaces_report_unlisted(region);
    return RC_OK;
}

/* apply.h: brings what is stored into line with what is declared. It creates and changes, and
 * deletes nothing that holds data. These calls block, and are for a region that has no clients. */
#pragma once

#include "documents/documents.h"
#include "settings/declarations.h"

struct application {
    const struct declarations *declarations;
    bool rehearsal; /* Only find out whether it can be done. */

    /* Of entities, rules, databases and containers. */
    size_t created;
    size_t changed;
    size_t deleted_rules;
};

enum rc apply_entities(struct application *application, const struct declared_namespace *space,
                       struct broker *broker, struct err *err);

enum rc apply_databases(struct application *application, struct documents *documents,
                        struct err *err);

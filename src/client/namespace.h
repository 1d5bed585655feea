/* namespace.h: a Service Bus namespace, as a connection string names it, and its administration. */
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "base/signature.h"
#include "client/operations.h"
#include "xml/xml.h"

#define TOKEN_LIFE_MS DAY_MS

struct remote_namespace {
    struct endpoint endpoint;
    char *key_name;
    struct signing_key *key;

    /* An operator sets these alone, and administers it through the operations port. */
    const struct operations_access *operations;
    const char *name; /* NULL for the default one. */
};

/* Call remote_namespace_close whatever the result. */
enum rc remote_namespace_open(struct remote_namespace *space, struct slice connection_string,
                              const char *authority_file, struct err *err);
void remote_namespace_close(struct remote_namespace *space);

/* Appends an entity's URL, which is also the audience of its tokens. */
void remote_namespace_write_url(struct buffer *out, const struct remote_namespace *space,
                                struct slice entity);

/* Appends a token for the entity. */
void remote_namespace_write_token(struct buffer *out, const struct remote_namespace *space,
                                  struct slice entity);

/* These block. `kind` is a word such as Queue or EventHub, and `settings` the XML that describes
 * it. */
enum rc remote_namespace_create(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err);
enum rc remote_namespace_update(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err);
enum rc remote_namespace_delete(const struct remote_namespace *space, struct slice path,
                                struct err *err);

/* It lives in the arena of the call that fetched it. */
struct remote_entry {
    struct slice name;
    const struct xml_element *description;
    struct list_node in_list;
};

/* RC_NOT_FOUND if there is no queue, topic or hub of that name. */
enum rc remote_namespace_describe(const struct remote_namespace *space, struct slice path,
                                  struct arena *arena, struct remote_entry *out, struct err *err);

/* The entries of all the pages of a feed, such as "$Resources/EventHubs". */
enum rc remote_namespace_list(const struct remote_namespace *space, struct slice path,
                              struct arena *arena, struct list *out, struct err *err);

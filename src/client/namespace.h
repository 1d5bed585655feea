/* namespace.h: a Service Bus namespace, as a connection string names it, and its administration. */
#pragma once

#include "base/signature.h"
#include "client/channel.h"

struct remote_namespace {
    struct endpoint endpoint;
    char *key_name;
    struct signing_key *key;
};

/* Call remote_namespace_close whatever the result. */
enum rc remote_namespace_open(struct remote_namespace *space, struct slice connection_string,
                              const char *authority_file, struct err *err);
void remote_namespace_close(struct remote_namespace *space);

/* Appends an entity's URL, which is also the audience of its tokens. */
void remote_namespace_write_url(struct buffer *out, const struct remote_namespace *space,
                                struct slice entity);

/* Appends a token for the entity that lasts a day. */
void remote_namespace_write_token(struct buffer *out, const struct remote_namespace *space,
                                  struct slice entity);

/* These block. `kind` is Queue, Topic or Subscription, and `settings` the XML that describes it. */
enum rc remote_namespace_create(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err);
enum rc remote_namespace_delete(const struct remote_namespace *space, struct slice path,
                                struct err *err);

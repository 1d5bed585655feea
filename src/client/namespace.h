/* namespace.h: a Service Bus namespace, as a connection string names it, and its administration. */
#pragma once

#include "base/signature.h"
#include "client/channel.h"

struct namespace
{
    struct endpoint endpoint;
    char *key_name;
    struct signing_key *key;
};

/* Call namespace_close whatever the result. */
enum rc namespace_open(struct namespace *namespace, struct slice connection_string,
                       const char *authority_file, struct err *err);
void namespace_close(struct namespace *namespace);

/* Appends an entity's URL, which is also the audience of its tokens. */
void namespace_write_url(struct buffer *out, const struct namespace *namespace,
                         struct slice entity);

/* Appends a token for the entity that lasts a day. */
void namespace_write_token(struct buffer *out, const struct namespace *namespace,
                           struct slice entity);

/* These block. `settings` is the XML inside a QueueDescription. */
enum rc namespace_create_queue(const struct namespace *namespace, struct slice name,
                               const char *settings, struct err *err);
enum rc namespace_delete_queue(const struct namespace *namespace, struct slice name,
                               struct err *err);

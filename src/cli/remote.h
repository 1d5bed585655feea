/* remote.h: how a command finds the running server. */
#pragma once

#include "cli/command.h"
#include "client/namespace.h"
#include "client/operations.h"
#include "library/error.h"

#define DATA_OPTION                                                                        \
    {                                                                                      \
        "data", "DIR", "the server's data directory; or set HOLDFAST_URL and HOLDFAST_KEY" \
    }

/* It lives in the arena. */
struct remote {
    struct arena arena;
    struct json environment;
    struct operations_access operations;
    const char *authority_file; /* NULL to trust the system's authorities. */
};

/* Finds the operations port and its key, without a call. Free the arena whatever the result. */
enum rc remote_locate(const struct arguments *arguments, struct remote *out, struct err *err);

/* Then also fetches the environment, for the --region, --namespace and --rule of a command that has
 * those. That hands out keys, which the audit log notes. */
enum rc remote_find(const struct arguments *arguments, struct remote *out, struct err *err);

/* Reads DB/CONTAINER. The names borrow from the operand. */
enum rc remote_split_container(const char *operand, struct slice *database, struct slice *container,
                               struct err *err);

/* Opens a container on a server that has been found. Close both whatever the result. */
enum rc remote_open_container(struct remote *remote, struct slice database, struct slice name,
                              struct hf_account **account, struct hf_container **container,
                              struct err *err);

/* Finds the server, and on it the container that the first operand names as DB/CONTAINER. Then
 * calls `use`, and returns its result. */
enum rc remote_with_container(const struct arguments *arguments,
                              enum rc (*use)(const struct arguments *arguments,
                                             struct hf_container *container, struct err *err),
                              struct err *err);

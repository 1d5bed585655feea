/* remote.h: how a command finds the running server. */
#pragma once

#include "cli/command.h"
#include "json/json.h"

#define DATA_OPTION                                                                        \
    {                                                                                      \
        "data", "DIR", "the server's data directory; or set HOLDFAST_URL and HOLDFAST_KEY" \
    }

/* It lives in the arena. */
struct remote {
    struct arena arena;
    struct json environment;
    const char *authority_file; /* NULL to trust the system's authorities. */
};

/* Fetches the server's endpoints and keys. Free the arena whatever the result. */
enum rc remote_find(const struct arguments *arguments, struct remote *out, struct err *err);

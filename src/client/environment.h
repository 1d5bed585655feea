/* environment.h: asks a server for its endpoints and keys. */
#pragma once

#include "client/channel.h"
#include "json/json.h"

/* The result is an object of strings, such as COSMOS_ENDPOINT, in the arena. Blocks. */
enum rc environment_fetch(const struct endpoint *operations, struct slice operator_key,
                          struct arena *arena, struct json *out, struct err *err);

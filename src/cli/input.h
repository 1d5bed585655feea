/* input.h: a JSON document that a command is given as a file. */
#pragma once

#include "json/json.h"

/* "-" is standard input. The tree lives in the arena. */
enum rc input_read_json(const char *path, struct arena *arena, struct json *out, struct err *err);

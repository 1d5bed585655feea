/* moving.h: what the commands that show and move shards share. */
#pragma once

#include "cli/remote.h"

/* Finds the server, makes the call and prints its answer. If the call starts moves, it first waits
 * for their end, unless there is --no-wait, and fails if one was undone. */
enum rc moving_run(const struct arguments *arguments, struct placement_call call, struct err *err);

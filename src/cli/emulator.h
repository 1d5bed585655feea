/* emulator.h: what test harnesses give to Microsoft's emulators, and what they wait to hear. */
#pragma once

#include "server/server.h"

enum {
    EMULATOR_FILES = 2
};

/* Takes the emulators' variables and their Config.json files. The options' list of settings files
 * must have room for EMULATOR_FILES more. */
enum rc emulator_read_environment(struct server_options *options, struct err *err);

/* Appends the lines that say that the emulators are up. Nothing may follow them. */
void emulator_write_readiness(struct buffer *out);

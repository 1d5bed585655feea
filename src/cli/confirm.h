/* confirm.h: asks before a command destroys something. */
#pragma once

#include "cli/command.h"

/* Succeeds if the command has --yes, or the person at the terminal agrees. `deed` is a verb phrase,
 * such as "delete the hub 'clicks'". */
enum rc confirm(const struct arguments *arguments, const char *deed, struct err *err);

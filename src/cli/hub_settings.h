/* hub_settings.h: the options of `holdfast hub` as the elements of an EventHubDescription. */
#pragma once

#include "cli/command.h"
#include "xml/xml.h"

bool hub_option_is_setting(const char *option);

/* Gives the XML in the arena. What no option changes is taken from the `current` description, which
 * is NULL for a new hub. */
enum rc hub_settings_write(const struct arguments *arguments, const struct xml_element *current,
                           struct arena *arena, const char **out, struct err *err);

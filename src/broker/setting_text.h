/* setting_text.h: an entity's settings by Azure's names and as text, such as LockDuration and PT1M.
 * Access rules, which are no single value, are not among them. */
#pragma once

#include "broker/settings.h"

struct setting;

/* NULL if that kind of entity has none of the name, in any case. */
const struct setting *setting_named(enum entity_kind kind, struct slice name);

const char *setting_name(const struct setting *setting);

/* Checks the form of the text, and leaves its range to entity_settings_check. Text that is empty
 * changes nothing. The settings may borrow the text. */
enum rc setting_read(const struct setting *setting, struct slice text,
                     struct entity_settings *settings, struct err *err);

void setting_write(struct buffer *out, const struct setting *setting,
                   const struct entity_settings *settings);

void setting_copy(const struct setting *setting, const struct entity_settings *from,
                  struct entity_settings *to);

/* Such as "SendDisabled". */
const char *entity_status_name(enum entity_status status);

/* connection_string.h: Azure's "Name=value;Name=value". */
#pragma once

#include "base/slice.h"

/* Absent if there is no such setting. */
struct slice connection_setting(struct slice connection_string, const char *name);

/* random.h: unpredictable bytes, fit for keys. Any thread may call. */
#pragma once

#include <stddef.h>

void random_fill(void *out, size_t len);

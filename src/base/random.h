/* random.h: unpredictable bytes, fit for keys. Any thread may call. */
#pragma once

#include "base/encoding.h"

void random_fill(void *out, size_t len);

/* Of version 4 (RFC 9562). */
void random_uuid(char bytes[UUID_SIZE]);

/* The same as text. Release with free(). */
char *random_uuid_text(void);

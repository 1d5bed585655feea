/* locale.h: keeps a protocol's dates and numbers out of the language that a program which uses the
 * library may have chosen. */
#pragma once

#include <locale.h>

/* Puts the calling thread in the C locale. Pass the result to uselocale() to put it back. */
locale_t locale_use_plain(void);

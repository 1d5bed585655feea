#include "base/locale.h"

#include "base/memory.h"

#include <pthread.h>

static locale_t plain;

static void make_plain(void)
{
    plain = mem_require(newlocale(LC_ALL_MASK, "C", NULL));
}

locale_t locale_use_plain(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain);
    return uselocale(plain);
}

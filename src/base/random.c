#include "base/random.h"

#include "base/memory.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <stdio.h>

/* Each delivery needs a lock token, and one call to the generator costs more than the delivery. */
enum {
    STOCK_SIZE = 4096
};
static _Thread_local unsigned char stock[STOCK_SIZE];
static _Thread_local size_t stock_left;

static void discard_stock(void)
{
    stock_left = 0;
}

/* Or else a program that uses the library would make up the same ids as its children. */
static void discard_stock_at_forks(void)
{
    pthread_atfork(NULL, NULL, discard_stock);
}

void random_fill(void *out, size_t len)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (unsigned char *next = out; len > 0;) {
        if (stock_left == 0) {
            pthread_once(&once, discard_stock_at_forks);
            if (RAND_bytes(stock, sizeof stock) != 1) {
                fputs("holdfast: the system has no source of random numbers\n", stderr);
                abort();
            }
            stock_left = sizeof stock;
        }
        size_t taken = min_u64(len, stock_left);
        stock_left -= taken;
        memcpy(next, stock + stock_left, taken);
        next += taken;
        len -= taken;
    }
}

void random_uuid(char bytes[UUID_SIZE])
{
    enum {
        VERSION = 4
    };
    random_fill(bytes, UUID_SIZE);
    uuid_set_version(bytes, VERSION);
}

char *random_uuid_text(void)
{
    char uuid[UUID_SIZE];
    struct buffer text = {0};
    random_uuid(uuid);
    uuid_encode(&text, uuid);
    buffer_byte(&text, '\0');
    return text.data;
}

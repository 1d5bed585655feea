#include "base/random.h"

#include "base/memory.h"

#include <openssl/rand.h>
#include <stdio.h>

/* Each delivery needs a lock token, and one call to the generator costs more than the delivery. */
enum {
    STOCK_SIZE = 4096
};
static _Thread_local unsigned char stock[STOCK_SIZE];
static _Thread_local size_t stock_left;

void random_fill(void *out, size_t len)
{
    for (unsigned char *next = out; len > 0;) {
        if (stock_left == 0) {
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
        VERSION_BYTE = 6,
        VERSION_MASK = 0xF0,
        VERSION = 0x40,
        VARIANT_BYTE = 8,
        VARIANT_MASK = 0xC0,
        VARIANT = 0x80,
    };
    random_fill(bytes, UUID_SIZE);
    bytes[VERSION_BYTE] = (char)((bytes[VERSION_BYTE] & ~VERSION_MASK) | VERSION);
    bytes[VARIANT_BYTE] = (char)((bytes[VARIANT_BYTE] & ~VARIANT_MASK) | VARIANT);
}

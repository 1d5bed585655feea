/* product.c: draws a product's values. */
#include "bench/product.h"

#include "base/encoding.h"
#include "bench/workload.h"

enum {
    TAGS = 1000,
    CITIES = 5000,
    RATINGS = 5
};

void product_write_id(struct buffer *out, uint64_t number)
{
    uint64_t halves[] = {bench_scramble(number), bench_scramble(~number)};
    uuid_encode(out, (const char *)halves);
}

static void write_choice(struct buffer *out, const char *before, uint64_t *seed, uint64_t choices)
{
    *seed = bench_scramble(*seed);
    buffer_text(out, before);
    buffer_decimal(out, *seed % choices);
}

void product_write(struct buffer *out, uint64_t number, uint64_t revision, size_t size)
{
    size_t start = out->len;
    uint64_t seed = number ^ bench_scramble(revision);
    buffer_text(out, "{\"id\":\"");
    product_write_id(out, number);
    write_choice(out, "\",\"name\":\"product ", &seed, UINT32_MAX);
    buffer_text(out, "\",\"category\":\"category ");
    buffer_decimal(out, number % PRODUCT_CATEGORIES);
    buffer_text(out, "\",\"group\":");
    buffer_decimal(out, number / PRODUCT_GROUP_SIZE);
    write_choice(out, ",\"price\":", &seed, PRODUCT_PRICES);
    write_choice(out, ",\"rating\":", &seed, RATINGS);
    buffer_text(out, seed % 2 == 0 ? ",\"inStock\":true" : ",\"inStock\":false");
    write_choice(out, ",\"tags\":[\"tag ", &seed, TAGS);
    write_choice(out, "\",\"tag ", &seed, TAGS);
    write_choice(out, "\",\"tag ", &seed, TAGS);
    write_choice(out, "\"],\"seller\":{\"city\":\"city ", &seed, CITIES);
    write_choice(out, "\",\"number\":", &seed, UINT32_MAX);
    write_choice(out, "},\"stock\":", &seed, TAGS);
    write_choice(out, ",\"updated\":", &seed, UINT32_MAX);
    buffer_text(out, ",\"description\":\"");
    size_t used = out->len - start + strlen("\"}");
    bench_write_filler(out, max_u64(size, used) - used, seed);
    buffer_text(out, "\"}");
}

#include "bench/workload.h"

#include "base/random.h"
#include "client/channel.h"

#include <inttypes.h>
#include <xxhash.h>

const struct workload workloads[] = {
    {"read", "point reads of random documents", bench_read},
    {"query", "queries for the 10 documents that have a given value", bench_query},
    {"top", "queries for the 10 cheapest documents above a random price", bench_top},
    {"group", "counts and averages by category over all documents, from 2 clients", bench_group},
    {"replace", "upserts that change the values of random documents", bench_replace},
    {"patch", "patches that change two values of random documents", bench_patch},
    {"insert", "new documents, each returned in the answer", bench_insert},
    {"batch", "new documents, up to 100 in a bulk request; counts documents", bench_batch},
    {"send", "single messages sent to a queue", bench_send},
    {"queue", "messages sent, received and completed", bench_queue},
    {"sessions", "the same, in 16 sessions with a receiver each", bench_sessions},
    {"dedup", "the same as queue, with duplicate detection", bench_dedup},
    {"topic", "the same, through 10 subscriptions; counts the copies", bench_topic},
    {"fill", "sends a backlog to the queue bench-backlog, and leaves it there", bench_fill},
    {"drain", "receives and completes that backlog, and deletes the queue", bench_drain},
    {"append", "events sent to a hub of 4 partitions, in batches of 100", bench_append},
    {"event", "the same, one by one", bench_event},
    {"replay", "a backlog of events, read from its start", bench_replay},
    {"behind", "the same as append, while a reader replays a backlog again and again",
     bench_behind},
    {"hf-read", "point reads by libholdfast's blocking call, with a thread for each client",
     bench_library_read},
    {"hf-send", "single messages sent likewise", bench_library_send},
    {"process", "a backlog through its processor, with an item and a message for each",
     bench_process},
    {"unrelayed", "the same without the server's relay, as on Azure", bench_unrelayed},
    {0},
};

struct hf_transport bench_transport(const struct bench_settings *settings)
{
    return (struct hf_transport){settings->authority_file, .patience_ms = 1, CLIENT_TIMEOUT_MS};
}

char *bench_unique_name(void)
{
    uint32_t number = 0;
    random_fill(&number, sizeof number);
    return mem_printf("bench-%08" PRIx32, number);
}

uint64_t bench_scramble(uint64_t number)
{
    return XXH3_64bits(&number, sizeof number);
}

void bench_write_filler(struct buffer *out, size_t len, uint64_t seed)
{
    enum {
        BITS_PER_CHARACTER = 6,
        CHARACTERS_PER_DRAW = 10
    };
    static const char alphabet[1 << BITS_PER_CHARACTER] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .";
    char *text = buffer_reserve(out, len + CHARACTERS_PER_DRAW);
    for (size_t done = 0; done < len; done += CHARACTERS_PER_DRAW) {
        seed = bench_scramble(seed);
        for (size_t i = 0; i < CHARACTERS_PER_DRAW; i++) {
            text[done + i] = alphabet[(seed >> (i * BITS_PER_CHARACTER)) % sizeof alphabet];
        }
    }
    out->len += len;
}

/* access.h: a copy of the committed access rules and hubs' names, for event loops to read.
 * Private to this folder. The functions here are for the shard's turns. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"

#include <pthread.h>
#include <stdatomic.h>

struct broker;

struct access_table {
    pthread_mutex_t mutex; /* Guards the next three. */
    struct map by_name;
    struct buffer key_sets; /* See pairing.h. */
    struct map hubs;        /* By name, in lower case. They live in `hub_names`. */
    struct arena hub_names;
    _Atomic uint64_t version;

    /* What to publish once this turn is committed. */
    struct buffer changed_names; /* In lower case, each with its length. */
    bool starts_afresh;
};

void access_init(struct access_table *table);
void access_destroy(struct access_table *table);

/* The entity of that name has, or had, access rules that may have changed. */
void access_note_change(struct access_table *table, struct slice folded_name);

/* Every entity is about to be loaded, and to be noted if it has rules. */
void access_note_reload(struct access_table *table);

void access_publish(struct broker *broker);

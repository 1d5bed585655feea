/* uploader.h: upserts a stream of items through bulk requests. Of two versions of an item, the one
 * that was added later is the one that stays. It waits out throttling for as long as that lasts.
 * It relies on Holdfast to find each item's range, and so is for the commands alone. */
#pragma once

#include "library/documents/container.h"

struct upload {
    uint64_t label;
    struct slice id;
    struct slice item;
};

/* Zero it and set the first three members. */
struct uploader {
    struct hf_container *container;
    /* Told of each item that the server refuses. The others are stored all the same. */
    void (*refused)(void *context, uint64_t label, const struct err *cause);
    void *context;

    uint64_t stored;

    /* After a failure, these are the items whose fate is unknown. */
    struct upload waiting[BULK_MAX_OPERATIONS];
    size_t waiting_count;
    size_t waiting_size;
    struct arena arena;
    struct buffer text;
    struct buffer body;
};

/* Copies the item, and may send those before it. The label is the caller's name for it.
 * After a failure, only free the uploader. */
enum rc uploader_add(struct uploader *uploader, const struct json *item, uint64_t label,
                     struct err *err);

/* Sends whatever is waiting. */
enum rc uploader_flush(struct uploader *uploader, struct err *err);

void uploader_free(struct uploader *uploader);

/* capture.h: reads a region's store for one backup, on any node. It blocks. */
#pragma once

#include "backup/page.h"
#include "documents/documents.h"

struct capture_order {
    struct documents *documents;
    /* No snapshot spans stores. Then the shards whose followers write to others are read first. */
    bool has_several_stores;
    struct backup_summary previous;

    /* Takes ownership of a page. A failure ends the backup. */
    enum rc (*take_page)(void *context, struct buffer page, struct err *err);
    void *context;
};

/* Appends the backup's summary, after the last page has been taken. */
enum rc capture_run(const struct capture_order *order, struct buffer *summary, struct err *err);

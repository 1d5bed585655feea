/* records.h: cuts a stream of JSON arrays or JSON Lines into records, in bounded memory.
 * It finds where records end without parsing them, so that a broken one spares its neighbours. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    /* Well above the size of an item, to leave room for indentation and escapes. */
    RECORD_MAX_SIZE = 16 * 1024 * 1024
};

struct record {
    struct slice text; /* Absent after the last record. Lasts until the next is read. */
    bool too_big;      /* Then the text is only its start. */
    uint64_t first_line;
    uint64_t last_line;
};

enum record_layout {
    LAYOUT_UNKNOWN, /* At the start, and after an array. */
    LAYOUT_LINES,
    LAYOUT_ARRAY,
    LAYOUT_OBJECTS, /* Indented objects with no array around them, as jq prints. */
};

/* Zero it and set `fd`, which it borrows. */
struct record_reader {
    int fd;
    uint64_t bytes_read;

    /* The rest is private. */
    struct buffer window;
    size_t offset;
    bool drained;
    int read_errno;
    uint64_t lines_ended;
    size_t column;
    enum record_layout layout;
    uint64_t count;
    struct buffer text;
    struct buffer open_brackets;
};

/* Fails if the stream cannot be read, is not UTF-8 text, or ends inside an array. */
enum rc record_read(struct record_reader *reader, struct record *out, struct err *err);

void record_reader_free(struct record_reader *reader);

/* body_file.h: reads --body-file, and undoes what an editor adds to text as it saves it. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

#define RAW_OPTION                                                       \
    {                                                                    \
        "raw", NULL, "take the bytes of --body-file exactly as they are" \
    }

/* The body that a file is to replace. */
struct former_body {
    struct slice bytes;
    bool is_text;
};

/* Sets `out` to the body. `former` is NULL for a new message. */
enum rc body_file_read(const struct arguments *arguments, const struct former_body *former,
                       struct buffer *out, struct err *err);

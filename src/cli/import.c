/* import.c: `holdfast import`. */
#include "cli/progress.h"
#include "cli/records.h"
#include "cli/remote.h"
#include "library/documents/uploader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FAILURES_IN_SUMMARY = 1000
};

struct import {
    const char *source; /* Its name in messages. */
    struct record_reader reader;
    struct uploader uploader;
    struct progress_bar progress;
    uint64_t failed;
    struct buffer failures; /* An open JSON array. */
};

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print the summary as a JSON object"},
    {0},
};

static const char NOTES[] =
    "FILE holds a JSON array or JSON Lines, in UTF-8; - is standard input. Each record\n"
    "replaces any item with the same id and partition key. A record that cannot be stored is\n"
    "named by its line, the others are stored, and the exit status is 1.";

static void report_failure(void *context, uint64_t line, const struct err *cause)
{
    struct import *import = context;
    status_line_erase();
    fprintf(stderr, "holdfast: line %" PRIu64 ": %s\n", line, cause->text);
    if (++import->failed <= MAX_FAILURES_IN_SUMMARY) {
        json_write_separator(&import->failures);
        buffer_printf(&import->failures, "{\"line\":%" PRIu64 ",\"error\":", line);
        json_write_string(&import->failures, slice_from(cause->text));
        buffer_byte(&import->failures, '}');
    }
}

static enum rc parse_record(const struct record *record, struct arena *arena, struct json *item,
                            struct err *err)
{
    if (record->too_big) {
        return err_set(err, RC_TOO_BIG, "the record is longer than %d bytes", RECORD_MAX_SIZE);
    }
    if (!slice_starts_with(record->text, SLICE("{"))) {
        return err_set(err, RC_INVALID, "the record is not a JSON object");
    }
    if (json_parse(record->text, arena, item, err) != RC_OK) {
        if (!slice_is_utf8(record->text)) {
            err_format(err, "the record is not UTF-8; save the file in that encoding");
        }
        return RC_INVALID;
    }
    if (!json_get_string(item, "id").ptr) {
        return err_set(err, RC_INVALID, "the record needs an \"id\" that is a string");
    }
    return RC_OK;
}

static enum rc import_record(struct import *import, const struct record *record,
                             struct arena *arena, struct err *err)
{
    struct json item;
    struct err cause;
    if (parse_record(record, arena, &item, &cause) == RC_OK) {
        return uploader_add(&import->uploader, &item, record->first_line, err);
    }
    if (record->last_line > record->first_line) {
        err_prefix(&cause, "in the record that ends on line %" PRIu64, record->last_line);
    }
    report_failure(import, record->first_line, &cause);
    return RC_OK;
}

static enum rc import_records(struct import *import, struct err *err)
{
    struct arena arena = {0};
    struct record record;
    struct err unreadable = {0};
    enum rc rc = RC_OK;
    while (rc == RC_OK && record_read(&import->reader, &record, &unreadable) == RC_OK &&
           record.text.ptr) {
        rc = import_record(import, &record, &arena, err);
        arena_reset(&arena, MIB);
        progress_update(&import->progress, import->reader.bytes_read, import->uploader.stored);
    }
    arena_free(&arena);

    /* What came before a fault in the input is still stored. */
    if (rc != RC_OK || uploader_flush(&import->uploader, err) != RC_OK) {
        return err_wrap(err, "records from line %" PRIu64 " on may not be stored",
                        import->uploader.waiting[0].label);
    }
    if (unreadable.code != RC_OK) {
        *err = unreadable;
        return err_wrap(err, "%s", import->source);
    }
    return RC_OK;
}

static void print_summary(const struct import *import, bool complete, bool as_json)
{
    uint64_t stored = import->uploader.stored;
    double seconds = progress_seconds(&import->progress);
    status_line_erase();
    if (as_json) {
        printf("{\"imported\":%" PRIu64 ",\"failed\":%" PRIu64
               ",\"complete\":%s,\"seconds\":%.3f,\"failures\":%.*s]}\n",
               stored, import->failed, complete ? "true" : "false", seconds,
               SLICE_ARG(buffer_slice(&import->failures)));
    } else {
        printf("Imported %" PRIu64 " %s in %.1f s.\n", stored, stored == 1 ? "item" : "items",
               seconds);
    }
    fflush(stdout);
}

/* 0 for a pipe. */
static uint64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

static enum rc import_into(const struct arguments *arguments, struct hf_container *container,
                           struct err *err)
{
    const char *path = arguments->operands[1];
    bool is_piped = strcmp(path, "-") == 0;
    int fd = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return err_system(err, "open %s", path);
    }
    struct import import = {
        .source = is_piped ? "standard input" : path,
        .reader = {.fd = fd},
        .uploader = {.container = container, .refused = report_failure, .context = &import},
        .progress = progress_start("Importing", size_of(fd)),
    };
    buffer_byte(&import.failures, '[');
    enum rc rc = import_records(&import, err);
    print_summary(&import, rc == RC_OK, argument(arguments, "json") != NULL);
    if (rc == RC_OK && import.failed > 0) {
        rc = err_set(err, RC_INVALID, "%" PRIu64 " of %" PRIu64 " records could not be imported",
                     import.failed, import.failed + import.uploader.stored);
    }
    buffer_free(&import.failures);
    uploader_free(&import.uploader);
    record_reader_free(&import.reader);
    if (!is_piped) {
        close(fd);
    }
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return remote_with_container(arguments, import_into, err);
}

const struct command import_command = {
    .name = "import",
    .operands = "DB/CONTAINER FILE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Upsert the records of a JSON array or a JSON Lines file into a container.",
    .options = options,
    .notes = NOTES,
    .run = run,
};

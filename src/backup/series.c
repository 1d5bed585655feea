#include "backup/series.h"

#include "base/calendar.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define INDEX_NAME "index"
#define DRAFT_NAME "unfinished"

enum {
    MAX_INDEX_SIZE = 256
};

static char *path_of(const struct series *series, const struct series_file *file)
{
    struct buffer time = {0};
    ticks_format(&time, (int64_t)file->taken_ms * MILLISECOND_TICKS, SLICE("yyyyMMddTHHmmss.fff"));
    char *path = mem_printf("%s/%08" PRIu64 "-%.*sZ.%s", series->directory, file->number,
                            SLICE_ARG(buffer_slice(&time)), file->is_full ? "full" : "more");
    buffer_free(&time);
    return path;
}

static bool parse_time(struct slice text, uint64_t *ms)
{
    static const size_t widths[FIELD_COUNT] = {4, 2, 2, 2, 2, 2, 3};
    struct date date;
    for (enum date_field field = 0; field < FIELD_COUNT; field++) {
        uint64_t value = 0;
        text = slice_trim(text, "T.");
        if (!slice_to_u64(slice_head(text, widths[field]), &value)) {
            return false;
        }
        date.fields[field] = (int64_t)value * (field == FIELD_FRACTION ? MILLISECOND_TICKS : 1);
        text = slice_after(text, widths[field]);
    }
    int64_t ticks = 0;
    bool is_valid = text.len == 0 && ticks_of_date(&date, &ticks) && ticks >= 0;
    *ms = (uint64_t)(ticks / MILLISECOND_TICKS);
    return is_valid;
}

static bool parse_name(struct slice name, struct series_file *out)
{
    out->is_full = slice_strip_suffix(&name, "Z.full");
    return (out->is_full || slice_strip_suffix(&name, "Z.more")) &&
           slice_to_u64(slice_cut(&name, '-'), &out->number) && parse_time(name, &out->taken_ms);
}

static void append_file(struct series *series, struct series_file file)
{
    series->files = mem_resize(series->files, (series->count + 1) * sizeof file);
    series->files[series->count++] = file;
}

static int compare_files(const void *a, const void *b)
{
    uint64_t first = ((const struct series_file *)a)->number;
    uint64_t second = ((const struct series_file *)b)->number;
    return compare_u64(first, second);
}

/* What desktops and file systems leave in a directory does not count as another's. */
static bool is_foreign(struct slice name)
{
    return name.ptr[0] != '.' && !slice_starts_with(name, SLICE(INDEX_NAME)) &&
           !slice_is(name, DRAFT_NAME) && !slice_is(name, "lost+found");
}

static enum rc list_files(struct series *series, bool *has_others, struct err *err)
{
    DIR *directory = opendir(series->directory);
    if (!directory) {
        bool is_missing = errno == ENOENT;
        err_system(err, "open %s", series->directory);
        return is_missing ? (err->code = RC_NOT_FOUND) : err->code;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct series_file file = {0};
        struct stat status;
        if (!parse_name(slice_from(entry->d_name), &file)) {
            *has_others |= is_foreign(slice_from(entry->d_name));
        } else if (fstatat(dirfd(directory), entry->d_name, &status, 0) == 0) {
            file.size = (uint64_t)status.st_size;
            file.path = mem_printf("%s/%s", series->directory, entry->d_name);
            append_file(series, file);
        }
    }
    closedir(directory);
    if (series->count > 1) {
        qsort(series->files, series->count, sizeof *series->files, compare_files);
    }
    return RC_OK;
}

static void put_index(struct buffer *out, uint64_t first, uint64_t last)
{
    buffer_printf(out, "Holdfast backups\n%" PRIu64 "\n%" PRIu64 "\n", first, last);
    buffer_printf(out, "%016" PRIx64 "\n", (uint64_t)XXH3_64bits(out->data, out->len));
}

static enum rc read_index(struct series *series, struct err *err)
{
    char *path = mem_printf("%s/" INDEX_NAME, series->directory);
    struct buffer text = {0};
    struct buffer expected = {0};
    enum rc rc = file_read_up_to(path, MAX_INDEX_SIZE, &text, err);
    struct slice lines = buffer_slice(&text);
    slice_cut(&lines, '\n');
    slice_to_u64(slice_cut(&lines, '\n'), &series->first_number);
    slice_to_u64(slice_cut(&lines, '\n'), &series->last_number);
    put_index(&expected, series->first_number, series->last_number);
    if (rc == RC_OK && !slice_equal(buffer_slice(&text), buffer_slice(&expected))) {
        rc = err_set(err, RC_CORRUPT, "%s is damaged", path);
    }
    if (rc != RC_OK) {
        series->first_number = 0;
        series->last_number = 0;
    }
    buffer_free(&expected);
    buffer_free(&text);
    free(path);
    return rc;
}

static enum rc write_index(struct series *series, uint64_t first, uint64_t last, struct err *err)
{
    char *path = mem_printf("%s/" INDEX_NAME, series->directory);
    struct buffer text = {0};
    put_index(&text, first, last);
    enum rc rc = file_replace(path, buffer_slice(&text), err);
    buffer_free(&text);
    free(path);
    TRY(rc);
    series->first_number = first;
    series->last_number = last;
    series->index_fault.code = RC_OK;
    return RC_OK;
}

/* The index first, so that a writer can only have put the files ahead of it. */
static enum rc load(struct series *series, bool *has_others, struct err *err)
{
    series->index_fault.code = read_index(series, &series->index_fault);
    return list_files(series, has_others, err);
}

enum rc series_open(struct series *series, const char *directory, struct slice secret,
                    struct err *err)
{
    bool has_others = false;
    *series = (struct series){directory, secret, .lock = -1};
    TRY(load(series, &has_others, err));
    if (series->count > 0) {
        return RC_OK;
    }
    if (series->last_number > 0) {
        return series_check_end(series, err);
    }
    return err_set(err, RC_NOT_FOUND, "%s holds no finished backup", directory);
}

enum rc series_open_to_write(struct series *series, const char *directory, struct slice secret,
                             struct err *err)
{
    bool has_others = false;
    *series = (struct series){directory, secret, .lock = -1};
    TRY(path_make_directory(directory, err));
    series->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (series->lock < 0 || flock(series->lock, LOCK_EX | LOCK_NB) != 0) {
        return errno == EWOULDBLOCK
                   ? err_set(err, RC_EXISTS, "another backup is being written to %s", directory)
                   : err_system(err, "lock %s", directory);
    }
    TRY(load(series, &has_others, err));
    if (series->count > 0 || series->index_fault.code == RC_OK) {
        return RC_OK;
    }
    if (has_others) {
        return err_set(err, RC_EXISTS,
                       "%s holds other files; backups need a directory of their own", directory);
    }
    return write_index(series, 1, 0, err);
}

static void forget_files(struct series *series)
{
    for (size_t i = 0; i < series->count; i++) {
        free(series->files[i].path);
    }
    free(series->files);
    *series = (struct series){series->directory, series->secret, series->lock};
}

enum rc series_reload(struct series *series, struct err *err)
{
    bool has_others = false;
    forget_files(series);
    return load(series, &has_others, err);
}

void series_close(struct series *series)
{
    if (series->lock >= 0) {
        close(series->lock);
    }
    forget_files(series);
}

static enum rc refuse_missing(const struct series *series, uint64_t number, struct err *err)
{
    return err_set(err, RC_CORRUPT, "the file %s/%08" PRIu64 "-* is missing", series->directory,
                   number);
}

enum rc series_check_end(const struct series *series, struct err *err)
{
    if (series->index_fault.code != RC_OK) {
        return err_set(err, RC_CORRUPT,
                       "%s; without it, nothing shows that the latest backup is there",
                       series->index_fault.text);
    }
    uint64_t last = series->count > 0 ? series->files[series->count - 1].number : 0;
    return last < series->last_number ? refuse_missing(series, series->last_number, err) : RC_OK;
}

enum rc series_check_start(const struct series *series, struct err *err)
{
    if (series->index_fault.code == RC_OK && series->files[0].number > series->first_number) {
        return refuse_missing(series, series->first_number, err);
    }
    return RC_OK;
}

enum rc series_find_full(const struct series *series, size_t place, size_t *out, struct err *err)
{
    while (place > 0 && !series->files[place].is_full) {
        place--;
    }
    *out = place;
    return series->files[place].is_full ? RC_OK
                                        : refuse_missing(series, series->files[0].number - 1, err);
}

enum rc series_read(const struct series *series, size_t place, struct backup_reader *reader,
                    struct err *err)
{
    const struct series_file *file = &series->files[place];
    const struct backup_summary *summary = &reader->summary;
    TRY(backup_reader_open(reader, file->path, series->secret, err));
    if (summary->number != file->number || summary->taken_ms != file->taken_ms ||
        summary->is_full != file->is_full) {
        return err_set(err, RC_CORRUPT, "%s holds another backup than its name says", file->path);
    }
    return RC_OK;
}

static enum rc check_follows(const struct series *series, size_t place,
                             const struct backup_summary *summary, uint64_t previous_id,
                             struct err *err)
{
    const struct series_file *previous = &series->files[place - 1];
    if (summary->number > previous->number + 1) {
        return refuse_missing(series, summary->number - 1, err);
    }
    bool stands_alone = summary->is_full && summary->parent_id == 0;
    if (summary->number == previous->number ||
        (!stands_alone && summary->parent_id != previous_id)) {
        return err_set(err, RC_CORRUPT, "%s does not follow %s", series->files[place].path,
                       previous->path);
    }
    return RC_OK;
}

enum rc series_walk(const struct series *series, struct series_walk walk, struct err *err)
{
    uint64_t previous_id = 0;
    for (size_t place = walk.first; place <= walk.last; place++) {
        struct backup_reader reader;
        enum rc rc = series_read(series, place, &reader, err);
        if (rc == RC_OK && place > walk.first) {
            rc = check_follows(series, place, &reader.summary, previous_id, err);
        }
        if (rc == RC_OK) {
            reader.meter = walk.meter;
            rc = walk.visit(walk.context, place, &reader, err);
        }
        previous_id = reader.seal.file_id;
        backup_reader_close(&reader);
        TRY(rc);
    }
    return RC_OK;
}

uint64_t series_size(const struct series *series, size_t first, size_t last)
{
    uint64_t size = 0;
    for (size_t place = first; place <= last; place++) {
        size += series->files[place].size;
    }
    return size;
}

char *series_draft_path(const struct series *series)
{
    return mem_printf("%s/" DRAFT_NAME, series->directory);
}

enum rc series_add(struct series *series, const struct backup_summary *summary, uint64_t size,
                   struct err *err)
{
    struct series_file file = {summary->number, summary->taken_ms, summary->is_full, size};
    char *draft = series_draft_path(series);
    file.path = path_of(series, &file);
    enum rc rc = file_rename(draft, file.path, err);
    free(draft);
    if (rc != RC_OK) {
        free(file.path);
        return rc;
    }
    append_file(series, file);
    return write_index(series, max_u64(series->first_number, series->files[0].number), file.number,
                       err);
}

enum rc series_prune(struct series *series, uint64_t oldest_ms, size_t *removed, struct err *err)
{
    *removed = 0;
    for (size_t place = 0; place < series->count && series->files[place].taken_ms <= oldest_ms;
         place++) {
        *removed = series->files[place].is_full ? place : *removed;
    }
    if (*removed == 0) {
        return RC_OK;
    }
    TRY(write_index(series, series->files[*removed].number, series->last_number, err));
    /* The latest first, so that whatever an interruption leaves can still be restored. */
    for (size_t place = *removed; place-- > 0;) {
        if (unlink(series->files[place].path) != 0 && errno != ENOENT) {
            return err_system(err, "remove %s", series->files[place].path);
        }
    }
    for (size_t place = 0; place < *removed; place++) {
        free(series->files[place].path);
    }
    series->count -= *removed;
    memmove(series->files, series->files + *removed, series->count * sizeof *series->files);
    return RC_OK;
}

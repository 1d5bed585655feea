#include "reports/shelf.h"

#include "base/encoding.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

void names_add(struct names *names, struct arena *arena, struct slice name)
{
    bool is_full = (names->count & (names->count - 1)) == 0; /* Its room is a power of two. */
    if (is_full) {
        struct slice *larger = arena_alloc(arena, max_u64(1, 2 * names->count) * sizeof *larger);
        for (size_t i = 0; i < names->count; i++) {
            larger[i] = names->list[i];
        }
        names->list = larger;
    }
    names->list[names->count++] = arena_copy(arena, name);
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

void names_sort(struct names *names)
{
    if (names->count > 0) {
        qsort(names->list, names->count, sizeof *names->list, compare_names);
    }
}

bool names_have(const struct names *names, struct slice name)
{
    return names->count > 0 &&
           bsearch(&name, names->list, names->count, sizeof *names->list, compare_names);
}

enum rc lock_file_open(const char *path, int *file, struct err *err)
{
    *file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *file >= 0 ? RC_OK : err_system(err, "open %s", path);
}

enum rc lock_set(int file, unsigned number, enum lock_mode mode, bool may_wait, struct err *err)
{
    static const short types[] = {
        [LOCK_MODE_NONE] = F_UNLCK, [LOCK_MODE_SHARED] = F_RDLCK, [LOCK_MODE_EXCLUSIVE] = F_WRLCK};
    struct flock lock = {
        .l_type = types[mode], .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    if (fcntl(file, may_wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock) == 0) {
        return RC_OK;
    }
    return errno == EAGAIN ? err_set(err, RC_EXISTS, "another command is using the copy")
                           : err_system(err, "lock a copy");
}

/* The first that no running process has. It may hold what a killed one left. */
static enum rc claim_scratch(struct shelf *shelf, struct err *err)
{
    char *lock_path = mem_printf("%s/scratch.lock", shelf->path);
    enum rc rc = lock_file_open(lock_path, &shelf->scratch_lock, err);
    free(lock_path);
    TRY(rc);
    unsigned number = 0;
    while ((rc = lock_set(shelf->scratch_lock, number, LOCK_MODE_EXCLUSIVE, false, err)) ==
           RC_EXISTS) {
        number++;
    }
    TRY(rc);
    shelf->scratch = mem_printf("%s/scratch-%u", shelf->path, number);
    path_remove_tree(shelf->scratch);
    return RC_OK;
}

enum rc shelf_open(struct shelf *shelf, const char *path, struct err *err)
{
    *shelf = (struct shelf){.scratch_lock = -1};
    umask(S_IRWXG | S_IRWXO); /* DuckDB makes files for all to read. */
    TRY(path_make_directory(path, err));
    shelf->path = realpath(path, NULL); /* DuckDB reads meanings into "~" and "name:". */
    return shelf->path ? claim_scratch(shelf, err) : err_system(err, "open %s", path);
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->path && shelf->scratch_lock >= 0) {
        close(shelf->scratch_lock);
    }
    free(shelf->scratch);
    free(shelf->path);
}

char *shelf_file(const struct shelf *shelf, struct slice name, const char *suffix)
{
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(name.ptr, name.len));
    struct buffer path = {0};
    buffer_printf(&path, "%s/", shelf->path);
    hex_encode(&path, slice_of(hash.digest, sizeof hash.digest));
    buffer_text(&path, suffix);
    buffer_byte(&path, '\0');
    return path.data;
}

enum rc shelf_list(const struct shelf *shelf, struct arena *arena, struct names *out,
                   struct err *err)
{
    *out = (struct names){0};
    DIR *directory = opendir(shelf->path);
    if (!directory) {
        return err_system(err, "open %s", shelf->path);
    }
    enum rc rc = RC_OK;
    for (const struct dirent *entry; rc == RC_OK && (entry = readdir(directory));) {
        struct slice file = slice_from(entry->d_name);
        if (slice_strip_suffix(&file, ".name")) {
            char *path = mem_printf("%s/%s", shelf->path, entry->d_name);
            struct buffer name = {0};
            rc = file_read(path, &name, err);
            if (rc == RC_OK) {
                names_add(out, arena, buffer_slice(&name));
            }
            rc = rc == RC_NOT_FOUND ? RC_OK : rc; /* It has just been dropped. */
            buffer_free(&name);
            free(path);
        }
    }
    closedir(directory);
    names_sort(out);
    return rc;
}

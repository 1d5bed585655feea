#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_DIRECTORIES_WHILE_REMOVING = 8
};

enum rc file_read(const char *path, struct buffer *out, struct err *err)
{
    return file_read_up_to(path, SIZE_MAX, out, err);
}

enum rc file_read_up_to(const char *path, size_t max_size, struct buffer *out, struct err *err)
{
    FILE *file = path ? fopen(path, "rbe") : stdin;
    size_t start = out->len;
    path = path ? path : "the input";
    if (!file) {
        bool missing = errno == ENOENT;
        err_system(err, "open %s", path);
        return err->code = missing ? RC_NOT_FOUND : RC_UNAVAILABLE;
    }
    while (!feof(file) && !ferror(file) && out->len - start <= max_size) {
        char *room = buffer_reserve(out, BUFSIZ);
        out->len += fread(room, 1, BUFSIZ, file);
    }
    enum rc rc = ferror(file) ? err_system(err, "read %s", path) : RC_OK;
    if (out->len - start > max_size) {
        rc = err_set(err, RC_TOO_BIG, "%s has over %zu bytes", path, max_size);
    }
    if (file != stdin) {
        fclose(file);
    }
    return rc;
}

/* A new name is durable only once the directory that holds it has been synced. */
static enum rc sync_parent(const char *path, struct err *err)
{
    char *copy = mem_string(slice_from(path));
    const char *parent = dirname(copy);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum rc rc = fd < 0 || fsync(fd) != 0 ? err_system(err, "sync %s", parent) : RC_OK;
    if (fd >= 0) {
        close(fd);
    }
    free(copy);
    return rc;
}

static enum rc write_synced(const char *path, struct slice contents, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return err_system(err, "create %s", path);
    }
    ssize_t written = 0;
    while (contents.len > 0 && (written = write(fd, contents.ptr, contents.len)) > 0) {
        contents = slice_after(contents, (size_t)written);
    }
    enum rc rc = contents.len > 0 || fsync(fd) != 0 ? err_system(err, "write %s", path) : RC_OK;
    close(fd);
    return rc;
}

enum rc file_rename(const char *draft, const char *path, struct err *err)
{
    return rename(draft, path) == 0 ? sync_parent(path, err) : err_system(err, "rename %s", draft);
}

enum rc file_remove(const char *path, struct err *err)
{
    return unlink(path) == 0 ? sync_parent(path, err) : err_system(err, "remove %s", path);
}

enum rc file_replace(const char *path, struct slice contents, struct err *err)
{
    char *draft = mem_printf("%s.new", path);
    enum rc rc = write_synced(draft, contents, err);
    if (rc == RC_OK) {
        rc = file_rename(draft, path, err);
    }
    free(draft);
    return rc;
}

enum rc path_make_directory(const char *path, struct err *err)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        return S_ISDIR(status.st_mode) ? RC_OK
                                       : err_set(err, RC_INVALID, "%s is not a directory", path);
    }
    char *copy = mem_string(slice_from(path));
    const char *parent = dirname(copy);
    enum rc rc = strcmp(parent, path) == 0 ? RC_OK : path_make_directory(parent, err);
    free(copy);
    TRY(rc);
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST) {
        return err_system(err, "create directory %s", path);
    }
    return sync_parent(path, err);
}

enum rc path_make_temporary(char **path, struct err *err)
{
    const char *parent = getenv("TMPDIR");
    *path = mem_printf("%s/holdfast-XXXXXX", parent && *parent ? parent : P_tmpdir);
    return mkdtemp(*path) ? RC_OK : err_system(err, "create %s", *path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void path_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_DIRECTORIES_WHILE_REMOVING, FTW_DEPTH | FTW_PHYS);
}

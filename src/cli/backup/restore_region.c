/* restore_region.c: makes a new data directory, and fills its store. A file marks the
 * directory until that is done, and tells a later restore that what is there is nobody's data. */
#include "base/file.h"
#include "cli/backup/work.h"
#include "server/home.h"
#include "store/roster.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each run is one statement. */
static const size_t POSTGRES_RUN_BYTES = 8 * MIB;

static bool is_nothing(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0;
}

static enum rc check_directory(const char *path, struct err *err)
{
    DIR *directory = opendir(path);
    if (!directory) {
        return errno == ENOENT ? RC_OK : err_system(err, "open %s", path);
    }
    bool is_used = false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        is_used |= !is_nothing(entry->d_name);
    }
    closedir(directory);
    if (is_used && home_check_restored(path, err) == RC_OK) {
        return err_set(err, RC_EXISTS, "%s is not empty, and a restore overwrites nothing", path);
    }
    return RC_OK;
}

enum rc restore_check_destination(const struct work *work, struct err *err)
{
    const char *keys_from = argument(work->arguments, "keys-from");
    TRY(check_directory(argument(work->arguments, "data"), err));
    if (!keys_from) {
        return RC_OK;
    }
    struct home old;
    enum rc rc = home_peek(keys_from, &old, err);
    home_close(&old);
    return rc;
}

/* Only what a restore writes there. */
static void remove_contents(const char *directory)
{
    static const char *const names[] = {HOME_STORE_DIRECTORY, HOME_NODE_FILE, HOME_AUTHORITY_FILE,
                                        "ca-key.pem", "lock"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = mem_printf("%s/%s", directory, names[i]);
        path_remove_tree(path);
        free(path);
    }
}

static enum rc make_keys(const struct work *work, const char *directory, struct err *err)
{
    const char *keys_from = argument(work->arguments, "keys-from");
    const char *engine = argument(work->arguments, "store") ? "postgresql" : "embedded";
    struct home home;
    struct home old = {.lock = -1};
    enum rc rc = home_open(directory, engine, &home, err);
    if (rc == RC_OK && keys_from) {
        rc = home_peek(keys_from, &old, err);
    }
    if (rc == RC_OK && keys_from) {
        rc = home_adopt_keys(&home, old.keys, err);
    }
    if (rc == RC_OK && keys_from) {
        rc = home_adopt_authority(&home, old.authority, err);
    }
    home_close(&old);
    home_close(&home);
    return rc;
}

static enum rc fill_store(struct work *work, struct restore_plan *plan, const char *directory,
                          struct err *err)
{
    const struct argument_list *urls = argument_list(work->arguments, "store");
    struct restore_target target = {NULL, urls->count > 0 ? POSTGRES_RUN_BYTES : EMBEDDED_RUN_BYTES,
                                    argument(work->arguments, "at") != NULL};
    char *path = mem_printf("%s/" HOME_STORE_DIRECTORY, directory);
    enum rc rc = urls->count > 0
                     ? store_open_postgres(urls->values, urls->count, &target.store, err)
                     : store_open_rocksdb(path, &target.store, err);
    free(path);
    TRY(rc);
    /* No node starts meanwhile, and no other restore. */
    struct roster *roster = urls->count > 0 ? roster_new(target.store) : NULL;
    rc = roster ? roster_lock_for_start(roster, err) : RC_OK;
    if (rc == RC_OK) {
        rc = restore_run(plan, target, &work->watch, err);
    }
    roster_free(roster);
    store_close(target.store);
    return rc;
}

static enum rc restore_marked(struct work *work, struct restore_plan *plan, const char *directory,
                              const char *marker, struct err *err)
{
    TRY(check_directory(directory, err));
    remove_contents(directory);
    TRY(file_replace(marker, SLICE("A restore into this directory has not finished.\n"), err));
    enum rc rc = make_keys(work, directory, err);
    if (rc == RC_OK) {
        rc = fill_store(work, plan, directory, err);
    }
    if (rc != RC_OK) {
        remove_contents(directory);
        unlink(marker);
        return rc;
    }
    return file_remove(marker, err);
}

enum rc restore_region(struct work *work, struct restore_plan *plan, struct err *err)
{
    const char *directory = argument(work->arguments, "data");
    bool is_new = access(directory, F_OK) != 0;
    TRY(path_make_directory(directory, err));
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0) {
        return err_system(err, "open %s", directory);
    }
    char *marker = mem_printf("%s/" HOME_RESTORING_FILE, directory);
    enum rc rc = flock(lock, LOCK_EX | LOCK_NB) == 0
                     ? restore_marked(work, plan, directory, marker, err)
                     : err_set(err, RC_EXISTS, "another restore into %s is under way", directory);
    if (rc != RC_OK && is_new) {
        rmdir(directory);
    }
    free(marker);
    close(lock);
    return rc;
}

/* laggard.c: preloaded in a server, it delays each snapshot, as a busy machine would. */
#include <dlfcn.h>
#include <rocksdb/c.h>
#include <unistd.h>

enum {
    DELAY_MICROSECONDS = 100000
};

const rocksdb_snapshot_t *rocksdb_create_snapshot(rocksdb_t *db)
{
    const rocksdb_snapshot_t *(*real)(rocksdb_t *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "rocksdb_create_snapshot");
    usleep(DELAY_MICROSECONDS);
    return real(db);
}

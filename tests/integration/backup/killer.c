/* killer.c: preloaded, it kills a restore at the stage that KILL_STAGE names. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LONG_READ = 10000 /* More than a summary has. */
};

static void reach(const char *stage)
{
    const char *fatal = getenv("KILL_STAGE");
    if (fatal && strcmp(fatal, stage) == 0) {
        raise(SIGKILL);
    }
}

/* A plan reads only the first page of a file, and the check is the first to read another. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
ssize_t pread(int fd, void *out, size_t len, off_t offset)
{
    if (len > LONG_READ && offset > LONG_READ) {
        reach("checking");
    }
    return syscall(SYS_pread64, fd, out, len, offset);
}

/* Shards get their writers once the rows have been loaded. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above.
int pthread_setname_np(pthread_t thread, const char *name)
{
    (void)thread;
    if (strcmp(name, "writer") == 0) {
        reach("replaying");
    }
    return 0;
}

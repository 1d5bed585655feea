/* sync_shim.c: preloaded into a process to count, slow down or fail its syncs.
 * A test steers it through files in the directory that SYNC_SHIM_DIRECTORY names:
 *
 *     hold    while it exists, a sync waits
 *     slow    while it exists, a sync waits SYNC_DELAY_MS first
 *     fail    while it exists, a sync fails
 *     count   grows by a byte with each sync */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef SYNC_DELAY_MS
#define SYNC_DELAY_MS 0
#endif

static const long NANOSECONDS_PER_MS = 1000000;

static void count_sync(int directory)
{
    int counter = openat(directory, "count", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (counter < 0 || write(counter, ".", 1) != 1) {
        abort();
    }
    close(counter);
}

static void sleep_ms(long ms)
{
    struct timespec left = {.tv_nsec = ms * NANOSECONDS_PER_MS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

static int sync_as_told(long system_call, int fd)
{
    const char *path = getenv("SYNC_SHIM_DIRECTORY");
    int directory = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0) {
        abort();
    }
    count_sync(directory);
    while (faccessat(directory, "hold", F_OK, 0) == 0) {
        sleep_ms(1);
    }
    bool slow = faccessat(directory, "slow", F_OK, 0) == 0;
    bool fail = faccessat(directory, "fail", F_OK, 0) == 0;
    close(directory);
    if (slow) {
        sleep_ms(SYNC_DELAY_MS);
    }
    if (fail) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(system_call, fd);
}

int fsync(int fd)
{
    return sync_as_told(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_as_told(SYS_fdatasync, fildes);
}

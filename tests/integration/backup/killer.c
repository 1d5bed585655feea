/* killer.c: preloaded, it kills the process when a shard's writer is given its name. */
#include <pthread.h>
#include <signal.h>
#include <string.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int pthread_setname_np(pthread_t thread, const char *name)
{
    (void)thread;
    return strcmp(name, "writer") == 0 ? raise(SIGKILL) : 0;
}

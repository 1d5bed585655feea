#include "common/program.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static sigset_t stop_signals;

void program_begin(void)
{
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    setlinebuf(stdout);
    setlinebuf(stderr);
}

void program_wait_for_stop(void)
{
    int received;
    sigwait(&stop_signals, &received);
    /* A second signal does not wait for the orderly stop. */
    pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
}

int program_end(enum hf_code code, const struct hf_error *error)
{
    if (code == HF_OK) {
        return EXIT_SUCCESS;
    }
    warnx("%s", error->message);
    return EXIT_FAILURE;
}

enum hf_code program_variable(const char *name, const char **out, struct hf_error *error)
{
    *out = getenv(name);
    if (!*out || !**out) {
        return hf_fail(error, HF_INVALID, "%s is not set", name);
    }
    return HF_OK;
}

void *allocated(void *memory)
{
    if (!memory) {
        warnx("out of memory");
        abort();
    }
    return memory;
}

#include "puppet.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

enum {
    INTERRUPTION_INTERVAL_US = 10000
};

void *as_handle(json_object *number)
{
    int64_t address = json_object_get_int64(number);
    void *handle = NULL;
    memcpy(&handle, &address, sizeof handle);
    return handle;
}

void *handle_in(json_object *object, const char *name)
{
    return as_handle(member(object, name));
}

json_object *from_handle(const void *handle)
{
    return json_object_new_int64((int64_t)(uintptr_t)handle);
}

static void ignore_signal(int number)
{
    (void)number;
}

/* As a profiler would. */
static enum hf_code keep_interrupting(struct order *order)
{
    (void)order;
    struct timeval interval = {.tv_usec = INTERRUPTION_INTERVAL_US};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    return HF_OK;
}

static const struct action process_actions[] = {{"keepInterrupting", keep_interrupting}, {0}};

static const struct action *find(const struct action *action, const char *name)
{
    while (action->name && strcmp(action->name, name) != 0) {
        action++;
    }
    return action->name ? action : NULL;
}

static void obey(const char *line)
{
    struct order order = {json_tokener_parse(line)};
    const char *name = text_in(order.given, "call");
    const struct action *action = find(document_actions, name);
    action = action ? action : find(messaging_actions, name);
    action = action ? action : find(process_actions, name);
    enum hf_code code = action ? action->run(&order)
                               : hf_fail(&order.error, HF_FAILED, "there is no call %s", name);
    json_object *outcome = json_object_new_object();
    json_object_object_add(outcome, "code", from_text(hf_code_name(code)));
    json_object_object_add(outcome, "message", from_text(order.error.message));
    json_object_object_add(outcome, "result", order.result);
    puts(json_object_to_json_string(outcome));
    fflush(stdout);
    json_object_put(outcome);
    json_object_put(order.given);
}

int main(void)
{
    setlocale(LC_ALL, "");
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        obey(line);
    }
    free(line);
    return 0;
}

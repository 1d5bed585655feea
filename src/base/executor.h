/* executor.h: how work crosses threads.
 * Posting a task hands it, and whatever it points to, to the executor's thread. The poster does not
 * touch any of that again until a task comes back. */
#pragma once

#include "base/list.h"

struct task {
    struct list_node node;
    void (*run)(struct task *task);
};

struct executor {
    /* Takes every task from the list. Any thread may call. */
    void (*post)(struct executor *executor, struct list *tasks);
};

static inline void executor_post(struct executor *executor, struct task *task,
                                 void (*run)(struct task *))
{
    struct list one = {0};
    task->run = run;
    list_append(&one, &task->node);
    executor->post(executor, &one);
}

/* Runs and removes every task in the list. */
static inline void tasks_run(struct list *tasks)
{
    for (struct list_node *node; (node = list_shift(tasks));) {
        struct task *task = CONTAINER_OF(node, struct task, node);
        task->run(task);
    }
}

#include "net/loop.h"

#include "base/thread.h"

static _Thread_local struct loop *current_loop;

static void post(struct executor *executor, struct list *tasks)
{
    struct loop *loop = CONTAINER_OF(executor, struct loop, executor);
    if (loop == current_loop) {
        list_splice(&loop->deferred, tasks);
        return;
    }
    pthread_mutex_lock(&loop->mutex);
    list_splice(&loop->posted, tasks);
    pthread_mutex_unlock(&loop->mutex);
    uv_async_send(&loop->wake);
}

static void run_posted(uv_async_t *wake)
{
    struct loop *loop = CONTAINER_OF(wake, struct loop, wake);
    struct list tasks = {0};
    pthread_mutex_lock(&loop->mutex);
    list_splice(&tasks, &loop->posted);
    pthread_mutex_unlock(&loop->mutex);
    tasks_run(&tasks);
}

static void run_deferred(uv_prepare_t *handle)
{
    tasks_run(&CONTAINER_OF(handle, struct loop, before_waiting)->deferred);
}

enum rc loop_init(struct loop *loop, struct network_shared *shared, struct err *err)
{
    *loop = (struct loop){.executor.post = post, .shared = shared};
    int status = uv_loop_init(&loop->uv);
    if (status != 0) {
        return err_set(err, RC_UNAVAILABLE, "create an event loop: %s", uv_strerror(status));
    }
    /* These cannot fail on a loop that has been initialised. */
    uv_async_init(&loop->uv, &loop->wake, run_posted);
    uv_prepare_init(&loop->uv, &loop->before_waiting);
    uv_prepare_start(&loop->before_waiting, run_deferred);
    pthread_mutex_init(&loop->mutex, NULL);
    loop->read_buffer = mem_alloc(LOOP_READ_SIZE);
    return RC_OK;
}

static void *run(void *argument)
{
    current_loop = argument;
    pthread_setname_np(pthread_self(), "loop");
    uv_run(&current_loop->uv, UV_RUN_DEFAULT);
    return NULL;
}

enum rc loop_start(struct loop *loop, struct err *err)
{
    errno = thread_try_start(&loop->thread, run, loop);
    loop->started = errno == 0;
    return loop->started ? RC_OK : err_system(err, "start an event loop's thread");
}

void loop_end_if_done(struct loop *loop)
{
    if (loop->stopping && loop->connections.count == 0) {
        uv_stop(&loop->uv);
    }
}

void loop_destroy(struct loop *loop)
{
    uv_close((uv_handle_t *)&loop->wake, NULL);
    uv_close((uv_handle_t *)&loop->before_waiting, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    pthread_mutex_destroy(&loop->mutex);
    free(loop->read_buffer);
}

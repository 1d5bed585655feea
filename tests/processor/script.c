#include "script.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

static const char WORK_ID[] = "00000000-0000-0000-0000-000000000000";

static pthread_mutex_t gate_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate_opened = PTHREAD_COND_INITIALIZER;
static bool is_gate_open;
static atomic_uint failures;

struct run {
    struct hf_container *const *containers;
    struct hf_work *work;
    struct hf_error *error;
};

static enum hf_code code_of(json_object *step)
{
    for (enum hf_code code = HF_OK; code < HF_FAILED; code++) {
        if (strcmp(hf_code_name(code), text_in(step, "code")) == 0) {
            return code;
        }
    }
    return HF_FAILED;
}

static enum hf_verb verb_of(json_object *step)
{
    static const char *const names[] = {
        [HF_CREATE] = "create", [HF_UPSERT] = "upsert", [HF_REPLACE] = "replace",
        [HF_PATCH] = "patch",   [HF_DELETE] = "delete",
    };
    for (enum hf_verb verb = HF_CREATE; verb <= HF_DELETE; verb++) {
        if (strcmp(names[verb], text_in(step, "verb")) == 0) {
            return verb;
        }
    }
    return HF_READ;
}

static enum hf_code do_begin(struct run *run, json_object *step)
{
    struct hf_container *container = run->containers[count_in(step, "container")];
    return hf_work_begin(run->work, container, value_in(step, "key"), run->error);
}

static enum hf_code do_append(struct run *run, json_object *step)
{
    const char *stored;
    enum hf_code code = hf_work_read(run->work, text_in(step, "id"), &stored, run->error);
    if (code != HF_OK) {
        return code;
    }
    json_object *item = json_tokener_parse(stored ? stored : text_in(step, "item"));
    json_object_array_add(member(item, "inputs"), json_object_get(member(step, "input")));
    struct hf_operation upsert = {.verb = HF_UPSERT, .json = json_object_to_json_string(item)};
    code = hf_work_write(run->work, &upsert, run->error);
    json_object_put(item);
    return code;
}

static enum hf_code do_absent(struct run *run, json_object *step)
{
    const char *stored;
    enum hf_code code = hf_work_read(run->work, text_in(step, "id"), &stored, run->error);
    if (code == HF_OK && stored) {
        return hf_fail(run->error, code_of(step), "%s is there already", text_in(step, "id"));
    }
    return code;
}

static enum hf_code do_write(struct run *run, json_object *step)
{
    struct hf_operation operation = {
        .verb = verb_of(step),
        .id = text_in(step, "id"),
        .json = text_in(step, "json"),
        .etag = text_in(step, "etag"),
    };
    return hf_work_write(run->work, &operation, run->error);
}

static enum hf_code do_send(struct run *run, json_object *step)
{
    struct hf_pair properties[MAX_LIST];
    struct hf_outgoing outgoing = {
        .to = text_in(step, "to"),
        .json = text_in(step, "json"),
        .properties = properties,
        .property_count = pairs_in(step, "properties", properties),
        .session_id = text_in(step, "sessionId"),
        .partition_key = text_in(step, "partitionKey"),
    };
    return hf_work_send(run->work, &outgoing, run->error);
}

static enum hf_code do_hold(struct run *run, json_object *step)
{
    (void)run;
    (void)step;
    report(event_new("held"));
    pthread_mutex_lock(&gate_lock);
    while (!is_gate_open) {
        pthread_cond_wait(&gate_opened, &gate_lock);
    }
    pthread_mutex_unlock(&gate_lock);
    return HF_OK;
}

void script_release(void)
{
    pthread_mutex_lock(&gate_lock);
    is_gate_open = true;
    pthread_cond_broadcast(&gate_opened);
    pthread_mutex_unlock(&gate_lock);
}

static enum hf_code do_fail(struct run *run, json_object *step)
{
    if (member(step, "times") && failures++ >= count_in(step, "times")) {
        return HF_OK;
    }
    return hf_fail(run->error, code_of(step), "%s", text_in(step, "message"));
}

static const struct action {
    const char *name;
    enum hf_code (*take)(struct run *run, json_object *step);
} actions[] = {
    {"begin", do_begin}, {"append", do_append}, {"absent", do_absent}, {"write", do_write},
    {"send", do_send},   {"hold", do_hold},     {"fail", do_fail},
};

static enum hf_code take_step(struct run *run, json_object *step)
{
    const char *name = text_in(step, "do");
    for (size_t i = 0; name && i < sizeof actions / sizeof *actions; i++) {
        if (strcmp(actions[i].name, name) == 0) {
            return actions[i].take(run, step);
        }
    }
    return hf_fail(run->error, HF_INVALID, "there is no such step");
}

static json_object *parse_script(const char *body, const char *work_id)
{
    char *text = strdup(body);
    for (char *at = strstr(text, WORK_ID); at; at = strstr(at + 1, WORK_ID)) {
        memcpy(at, work_id, sizeof WORK_ID - 1);
    }
    json_object *script = json_tokener_parse(text);
    free(text);
    return script;
}

static void report_run(const struct hf_message *message, const struct hf_work *work)
{
    json_object *event = event_new("run");
    event_add_text(event, "id", message->id);
    event_add_text(event, "workId", hf_work_id(work));
    event_add_number(event, "sequence", message->sequence);
    event_add_number(event, "deliveryCount", message->delivery_count);
    report(event);
}

enum hf_code script_run(void *context, const struct hf_message *message, struct hf_work *work,
                        struct hf_error *error)
{
    report_run(message, work);
    struct run run = {.containers = context, .work = work, .error = error};
    json_object *script = parse_script(message->body.data, hf_work_id(work));
    enum hf_code code = HF_OK;
    if (!json_object_is_type(script, json_type_array)) {
        code = hf_fail(error, HF_INVALID, "the body is not a script");
    }
    for (size_t i = 0; code == HF_OK && i < length_of(script); i++) {
        code = take_step(&run, json_object_array_get_idx(script, i));
    }
    json_object_put(script);
    return code;
}

/* A processor whose handler follows scripts. Its commands are "release" and "count". "stop" begins
 * to stop it while handlers still hold, and the end of input does the rest. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"
#include "script.h"

enum {
    COMMAND_SIZE = 16
};

/* Gives a line without its end, which lasts until the next call; or NULL after the last. */
static const char *next_command(void)
{
    static char line[COMMAND_SIZE];
    if (!fgets(line, sizeof line, stdin)) {
        return NULL;
    }
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static void report_counts(const struct hf_processor *processor)
{
    struct hf_processor_counts counts = hf_processor_counts(processor);
    json_object *event = event_new("counts");
    event_add_number(event, "handled", (int64_t)counts.handled);
    event_add_number(event, "repeated", (int64_t)counts.repeated);
    event_add_number(event, "deadLettered", (int64_t)counts.dead_lettered);
    event_add_number(event, "retried", (int64_t)counts.retried);
    report(event);
}

static void *stop(void *processor)
{
    report(event_new("stopping"));
    hf_processor_stop(processor);
    return NULL;
}

static void obey_until_stopped(struct hf_processor *processor)
{
    for (const char *command; (command = next_command()) && strcmp(command, "stop") != 0;) {
        if (strcmp(command, "release") == 0) {
            script_release();
        } else {
            report_counts(processor);
        }
    }
    pthread_t stopper;
    if (pthread_create(&stopper, NULL, stop, processor) != 0) {
        abort();
    }
    next_command();
    script_release();
    pthread_join(stopper, NULL);
}

static void process(json_object *options, struct hf_container **containers, size_t count)
{
    json_object *of_hub = member(options, "stream");
    struct hf_stream_options stream = {
        .consumer_group = text_in(of_hub, "consumerGroup"),
        .blob_connection_string = text_in(options, "blobs"),
        .blob_container = text_in(of_hub, "blobContainer"),
        .checkpoint_ms = count_in(of_hub, "checkpointMs"),
        .ownership_ms = count_in(of_hub, "ownershipMs"),
        .instance = text_in(of_hub, "instance"),
        .dead_letter_entity = text_in(of_hub, "deadLetterEntity"),
    };
    struct hf_processor_options wanted = {
        .space = open_namespace(options),
        .entity = text_in(options, "entity"),
        .stream = of_hub ? &stream : NULL,
        .uses_sessions = number_in(options, "usesSessions"),
        .threads = count_in(options, "threads"),
        .handler = number_in(options, "lacksHandler") ? NULL : script_run,
        .context = containers,
        .containers = containers,
        .container_count = count - count_in(options, "unlistedContainers"),
        .name = text_in(options, "name"),
        .max_attempts = count_in(options, "maxAttempts"),
        .marker_seconds = count_in(options, "markerSeconds"),
    };
    struct hf_processor *processor;
    struct hf_error error;
    enum hf_code code = hf_processor_start(&wanted, &processor, &error);
    report_outcome("start", code, &error);
    if (code == HF_OK) {
        obey_until_stopped(processor);
    }
    hf_namespace_close(wanted.space);
}

int main(int argc, char **argv)
{
    json_object *options = parse_options(argc, argv);
    struct hf_account *account = open_account(options);
    size_t count = length_of(member(options, "containers"));
    struct hf_container **containers = calloc(count, sizeof(struct hf_container *));
    for (size_t i = 0; i < count; i++) {
        containers[i] = open_container(account, options, i);
    }

    process(options, containers, count);

    for (size_t i = 0; i < count; i++) {
        hf_container_close(containers[i]);
    }
    free(containers);
    hf_account_close(account);
    json_object_put(options);
    return 0;
}

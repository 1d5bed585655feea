/* The catalog's worker: it stores the writes that the API has accepted. */
#include "common/program.h"
#include "common/stamp.h"
#include "worker/handler.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: catalog-worker [--instance NAME]\n"
    "\n"
    "Stores the writes that catalog-api accepts. It needs the variables that `holdfast env` "
    "prints.\n"
    "\n"
    "  --instance NAME  A name that no other running worker has. After a crash, one that starts\n"
    "                   with the same name takes its partitions back at once.\n";

static const struct option OPTIONS[] = {
    {"instance", required_argument, NULL, 'i'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static enum hf_code process(struct stamp *stamp, const char *instance, struct hf_error *error)
{
    struct hf_stream_options stream = {.consumer_group = WORKER_GROUP, .instance = instance};
    if (program_variable("BLOB_CONNECTION_STRING", &stream.blob_connection_string, error) !=
        HF_OK) {
        return error->code;
    }

    struct hf_container *containers[] = {
        stamp->containers[KIND_ITEM],
        stamp->containers[KIND_COMMENT],
        stamp->containers[KIND_RATING],
        stamp->probes,
    };
    struct hf_processor_options options = {
        .space = stamp->space,
        .entity = WRITES_HUB,
        .stream = &stream,
        .handler = handle_message,
        .context = stamp,
        .containers = containers,
        .container_count = KIND_COUNT + 1,
    };
    struct hf_processor *processor;
    if (hf_processor_start(&options, &processor, error) != HF_OK) {
        return error->code;
    }

    puts("The catalog's worker is ready");
    program_wait_for_stop();
    struct hf_processor_counts counts = hf_processor_counts(processor);
    hf_processor_stop(processor);
    printf("Handled %" PRIu64 " events, with %" PRIu64 " repeats and %" PRIu64 " dead letters\n",
           counts.handled, counts.repeated, counts.dead_lettered);
    return HF_OK;
}

int main(int argc, char **argv)
{
    const char *instance = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "", OPTIONS, NULL)) == 'i') {
        instance = optarg;
    }
    if (option != -1 || optind < argc) {
        fputs(USAGE, option == 'h' ? stdout : stderr);
        return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
    }

    program_begin();
    struct stamp stamp;
    struct hf_error error;
    enum hf_code code = stamp_open(&stamp, (struct hf_transport){0}, &error);
    if (code == HF_OK) {
        code = process(&stamp, instance, &error);
    }
    stamp_close(&stamp);
    return program_end(code, &error);
}

/* The catalog's HTTP API. */
#include "api/call.h"
#include "api/input.h"
#include "api/routes.h"
#include "common/program.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: catalog-api [OPTION]...\n"
    "\n"
    "Serves the catalog over HTTP. It needs the variables that `holdfast env` prints, and in\n"
    "CATALOG_API_KEY the key that clients give to change items or delete anything.\n"
    "\n"
    "  --listen ADDRESS        127.0.0.1 by default\n"
    "  --port N                8000 by default; 0 for any that is free\n"
    "  --health-interval-ms N  The pause between rounds of health checks; 2000 by default\n"
    "  --health-deadline-ms N  How long a round may take; 5000 by default\n"
    "  --drain-file PATH       While this file exists, /health/stamp answers 503\n";

static const struct option OPTIONS[] = {
    {"listen", required_argument, NULL, 'l'},
    {"port", required_argument, NULL, 'p'},
    {"health-interval-ms", required_argument, NULL, 'i'},
    {"health-deadline-ms", required_argument, NULL, 'd'},
    {"drain-file", required_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

enum {
    MIN_KEY_LENGTH = 16,
    MAX_HEALTH_MS = 3600000,
};

struct options {
    const char *host;
    unsigned port;
    struct health_options health;
};

static const struct options DEFAULTS = {
    .host = "127.0.0.1",
    .port = 8000,
    .health = {.interval_ms = 2000, .deadline_ms = 5000},
};

/* A client is better served by a quick 503, and another region, than by a long wait. */
static const struct hf_transport IMPATIENT = {.patience_ms = 1000, .timeout_ms = 10000};

static unsigned number_or_exit(const char *name, unsigned min, unsigned max)
{
    unsigned number;
    struct hf_error error;
    if (input_integer(name, optarg, min, max, &number, &error) != HF_OK) {
        errx(EXIT_USAGE, "%s", error.message);
    }
    return number;
}

static struct options options_or_exit(int argc, char **argv)
{
    struct options options = DEFAULTS;
    for (;;) {
        switch (getopt_long(argc, argv, "", OPTIONS, NULL)) {
        case 'l':
            options.host = optarg;
            break;
        case 'p':
            options.port = number_or_exit("--port", 0, UINT16_MAX);
            break;
        case 'i':
            options.health.interval_ms = number_or_exit("--health-interval-ms", 1, MAX_HEALTH_MS);
            break;
        case 'd':
            options.health.deadline_ms = number_or_exit("--health-deadline-ms", 1, MAX_HEALTH_MS);
            break;
        case 'f':
            options.health.drain_file = optarg;
            break;
        case 'h':
            fputs(USAGE, stdout);
            exit(EXIT_SUCCESS);
        case -1:
            if (optind < argc) {
                errx(EXIT_USAGE, "%s is not an option; see --help", argv[optind]);
            }
            return options;
        default:
            errx(EXIT_USAGE, "see --help");
        }
    }
}

static enum hf_code read_key(const char **key, struct hf_error *error)
{
    if (program_variable("CATALOG_API_KEY", key, error) != HF_OK) {
        return error->code;
    }
    if (strlen(*key) < MIN_KEY_LENGTH) {
        return hf_fail(error, HF_INVALID, "CATALOG_API_KEY must have at least %d characters",
                       MIN_KEY_LENGTH);
    }
    return HF_OK;
}

static enum hf_code listen_until_stopped(struct api *api, const struct options *options,
                                         struct hf_error *error)
{
    struct http_server server = {.handle = route_request, .context = api};
    if (http_start(&server, options->host, options->port, error) != HF_OK) {
        return error->code;
    }
    printf("The catalog's API is ready on port %u of %s\n", server.port, options->host);
    program_wait_for_stop();
    http_stop(&server);
    return HF_OK;
}

static enum hf_code serve(struct api *api, const struct options *options, struct hf_error *error)
{
    api->writes = hf_sender_open(api->stamp->space, WRITES_HUB);
    enum hf_code code =
        health_start(api->stamp, api->writes, &options->health, &api->health, error);
    if (code == HF_OK) {
        code = listen_until_stopped(api, options, error);
        health_stop(api->health);
    }
    hf_sender_close(api->writes);
    return code;
}

int main(int argc, char **argv)
{
    struct options options = options_or_exit(argc, argv);
    program_begin();

    struct stamp stamp = {0};
    struct api api = {.stamp = &stamp};
    struct hf_error error;
    enum hf_code code = read_key(&api.key, &error);
    if (code == HF_OK) {
        code = stamp_open(&stamp, IMPATIENT, &error);
    }
    if (code == HF_OK) {
        code = serve(&api, &options, &error);
    }
    stamp_close(&stamp);
    return program_end(code, &error);
}

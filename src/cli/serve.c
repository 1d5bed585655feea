/* serve.c: `holdfast serve`. Its thread starts the server, waits for a signal and stops it. */
#include "base/file.h"
#include "base/report.h"
#include "cli/command.h"
#include "cli/emulator.h"
#include "cli/stamps.h"
#include "documents/identity.h"
#include "server/endpoints.h"
#include "server/server.h"
#include "shard/shard.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct command_option options[] = {
    {"data", "DIR", "where to keep keys and data; made if missing"},
    {"store", "URL", "keep the data in PostgreSQL: postgresql://user@host/database; repeatable",
     true},
    {"config", "FILE", "settings to apply, or the Service Bus emulator's Config.json; repeatable",
     true},
    {"listen", "ADDR", "the IP address to listen on (default 127.0.0.1)"},
    {"hostname", "NAME", "the name by which clients reach it, for its certificate and `env`"},
    {"port-offset", "N", "move every port by N"},
    {"ranges", "N", "key ranges in each new container (default 1; 16 on PostgreSQL)"},
    {"gateway", NULL, "on PostgreSQL: own no shards, and only pass requests on"},
    {"node-address", "HOST", "on PostgreSQL: the name by which other nodes reach this one"},
    {"shards", "N",
     "on PostgreSQL, at the first start: shards for items and for events (default 4)"},
    {"allow-plain", NULL, "accept connections without TLS from other machines"},
    {"emulator", NULL, "use Microsoft's public keys; without --data, keep nothing"},
    {"region", "NAME", "the name of this region (default local)"},
    {"join", "HOST:PORT", "at the first start: join the account of the region at this address"},
    {"secret-file", "FILE", "the account's secret for --join; or set HOLDFAST_REGION_SECRET"},
    {"region-address", "LIST", "HOST:PORT,... by which other regions reach this one"},
    {"regions", "LIST", "run these regions in one process; each one's ports are 10 higher"},
    {"log-format", "FORMAT", "json or text (default: text on a terminal, and otherwise json)"},
    {0},
};

static enum rc read_cluster_options(const struct arguments *arguments, struct server_options *out,
                                    struct err *err)
{
    static const char *const names[] = {"gateway", "node-address", "shards"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (out->store_count == 0 && argument(arguments, names[i])) {
            return err_set(err, RC_USAGE, "--%s is for a cluster, and needs --store", names[i]);
        }
    }
    int64_t spread = 0;
    TRY(argument_number(arguments, "shards", (struct number_limits){1, MAX_SPREAD}, &spread, err));
    out->spread = (uint32_t)spread;
    out->is_gateway = argument(arguments, "gateway") != NULL;
    out->node_address = argument(arguments, "node-address");
    struct slice address = slice_from(out->node_address);
    if (address.ptr && (address.len == 0 || !slice_is_alphanumeric_or(address, ".-_:"))) {
        return err_set(err, RC_USAGE, "--node-address must be a host name or an IP address");
    }
    return RC_OK;
}

static enum rc read_options(const struct arguments *arguments, struct server_options *out,
                            struct err *err)
{
    const char *listen_address = argument(arguments, "listen");
    if (!listen_address || strcmp(listen_address, "localhost") == 0) {
        listen_address = "127.0.0.1";
    }
    int64_t offset = 0;
    struct number_limits limits = {.min = 1 - PORT_OPERATIONS, .max = UINT16_MAX - PORT_BLOBS};
    TRY(argument_number(arguments, "port-offset", limits, &offset, err));
    int64_t ranges = 0;
    TRY(argument_number(arguments, "ranges", (struct number_limits){1, MAX_RANGES_PER_CONTAINER},
                        &ranges, err));
    const struct argument_list *stores = argument_list(arguments, "store");
    *out = (struct server_options){
        .ranges = (size_t)ranges,
        .data_directory = argument(arguments, "data"),
        .listen_address = listen_address,
        .hostname = argument(arguments, "hostname"),
        .store_urls = stores->values,
        .store_count = stores->count,
        .port_offset = (int)offset,
        .administration_port = PORT_ADMINISTRATION,
        .emulator = argument(arguments, "emulator") != NULL,
        .allow_plain = argument(arguments, "allow-plain") != NULL,
    };
    if (!out->data_directory && !out->emulator) {
        return err_set(err, RC_USAGE, "give --data DIR, or --emulator for a throw-away server");
    }
    if (out->hostname && !slice_is_alphanumeric_or(slice_from(out->hostname), ".-_:")) {
        return err_set(err, RC_USAGE, "--hostname must be a host name or an IP address");
    }
    for (size_t i = 0; i < stores->count; i++) {
        struct slice url = slice_from(stores->values[i]);
        if (!slice_strip_prefix(&url, "postgresql://") &&
            !slice_strip_prefix(&url, "postgres://")) {
            return err_set(err, RC_USAGE, "--store must be a URL that starts with postgresql://");
        }
    }
    return read_cluster_options(arguments, out, err);
}

/* Threads inherit the mask, so these signals reach only the thread that waits for them. */
static sigset_t prepare_process(void)
{
    umask(S_IRWXG | S_IRWXO);
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* So that a file at its size limit is a failed write. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    return stop_signals;
}

static void print_banner(const struct stamps *stamps, bool temporary)
{
    const struct server_options *settings = &stamps->all[0].options;
    struct buffer banner = {0};
    buffer_text(&banner, "Holdfast " HOLDFAST_VERSION " is ready\n");
    stamps_write_summary(&banner, stamps);
    buffer_printf(&banner, "  Data          %s%s\n",
                  settings->store_count > 0 ? "PostgreSQL" : settings->data_directory,
                  temporary && settings->store_count == 0 ? " (deleted on exit)" : "");
    buffer_printf(&banner, "  Keys          holdfast env --data %s%s\n", settings->data_directory,
                  settings->emulator ? " (public: for development only)" : "");
    if (settings->emulator) {
        emulator_write_readiness(&banner);
    }
    printf("%.*s", SLICE_ARG(buffer_slice(&banner)));
    fflush(stdout);
    buffer_free(&banner);
}

static enum rc serve(struct stamps *stamps, const struct server_options *settings, bool temporary,
                     struct err *err)
{
    sigset_t stop_signals = prepare_process();
    TRY(stamps_start(stamps, settings, err));
    print_banner(stamps, temporary);

    int received = 0;
    sigwait(&stop_signals, &received);
    report(SEVERITY_INFO, "stopping on SIG%s", sigabbrev_np(received));
    /* A second signal ends it at once, which loses nothing that was acknowledged. */
    pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
    return RC_OK;
}

static enum rc serve_and_stop(struct stamps *stamps, const struct server_options *settings,
                              bool temporary, struct err *err)
{
    enum rc rc = serve(stamps, settings, temporary, err);
    stamps_stop(stamps);
    return rc;
}

static enum rc run_stamps(const struct arguments *arguments, struct stamps *stamps, struct err *err)
{
    struct server_options settings;
    TRY(read_options(arguments, &settings, err));
    TRY(stamps_read_options(arguments, stamps, &settings, err));
    const char *files[MAX_REPEATS + EMULATOR_FILES];
    const struct argument_list *configs = argument_list(arguments, "config");
    memcpy(files, configs->values, sizeof configs->values);
    settings.settings_files = files;
    settings.settings_file_count = configs->count;
    if (settings.emulator) {
        TRY(emulator_read_environment(&settings, err));
    }
    if (settings.data_directory) {
        return serve_and_stop(stamps, &settings, false, err);
    }
    char *directory = NULL;
    enum rc rc = path_make_temporary(&directory, err);
    if (rc == RC_OK) {
        settings.data_directory = directory;
        rc = serve_and_stop(stamps, &settings, true, err);
        path_remove_tree(directory);
    }
    free(directory);
    return rc;
}

static enum rc choose_log_format(const struct arguments *arguments, struct err *err)
{
    const char *format = argument(arguments, "log-format");
    if (format && strcmp(format, "json") != 0 && strcmp(format, "text") != 0) {
        return err_set(err, RC_USAGE, "--log-format must be json or text");
    }
    if (format ? strcmp(format, "json") == 0 : !isatty(STDERR_FILENO)) {
        report_as_json();
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    TRY(choose_log_format(arguments, err));
    struct stamps stamps = {0};
    enum rc rc = run_stamps(arguments, &stamps, err);
    arena_free(&stamps.arena);
    return rc;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Run one region, or one node of it: documents, queues and hubs.",
    .options = options,
    .run = run,
};

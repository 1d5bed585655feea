#include "cli/stamps.h"

#include "base/file.h"
#include "base/thread.h"
#include "client/channel.h"
#include "documents/catalog/topology.h"
#include "server/endpoints.h"

enum {
    PORTS_PER_REGION = 10
};

static enum rc check_address(const char *option, struct slice address, struct err *err)
{
    struct endpoint endpoint;
    struct buffer again = {0};
    char *url = mem_printf("http://%.*s", SLICE_ARG(address));
    if (endpoint_parse(slice_from(url), NULL, &endpoint, err) == RC_OK && endpoint.port > 0) {
        endpoint_write_authority(&again, &endpoint);
    }
    bool is_valid = again.len > 0 && slice_equal(buffer_slice(&again), address);
    buffer_free(&again);
    free(url);
    return is_valid ? RC_OK
                    : err_set(err, RC_USAGE, "--%s takes HOST:PORT, and '%.*s' is not that", option,
                              SLICE_ARG(address));
}

static enum rc read_addresses(const struct arguments *arguments, const char *option,
                              const char **out, struct err *err)
{
    *out = argument(arguments, option);
    struct slice rest = slice_from(*out);
    if (rest.len >= REGION_ADDRESSES_SIZE) {
        return err_set(err, RC_USAGE, "--%s may have %d bytes", option, REGION_ADDRESSES_SIZE - 1);
    }
    for (bool has_more = *out != NULL; has_more;) {
        has_more = slice_has_any(rest, ",");
        TRY(check_address(option, slice_cut(&rest, ','), err));
    }
    return RC_OK;
}

static enum rc read_secret(const struct arguments *arguments, struct arena *arena,
                           struct slice *out, struct err *err)
{
    const char *path = argument(arguments, "secret-file");
    struct buffer file = {0};
    enum rc rc = path ? file_read(path, &file, err) : RC_OK;
    struct slice text = path ? buffer_slice(&file) : slice_from(getenv("HOLDFAST_REGION_SECRET"));
    slice_strip_prefix(&text, "\xEF\xBB\xBF"); /* Windows editors add a byte-order mark. */
    *out = arena_copy(arena, slice_trim(text, " \t\r\n"));
    buffer_free(&file);
    if (rc == RC_OK && !slice_is_alphanumeric_or(*out, "")) {
        return err_set(err, RC_USAGE, "%s must hold the secret alone, as plain letters and digits",
                       path ? path : "HOLDFAST_REGION_SECRET");
    }
    return rc;
}

static enum rc add_name(struct stamps *stamps, struct slice name, struct err *err)
{
    TRY(region_name_check(name, err));
    for (size_t i = 0; i < stamps->count; i++) {
        if (slice_is_nocase(name, stamps->all[i].name)) {
            return err_set(err, RC_USAGE, "--regions names '%s' twice", stamps->all[i].name);
        }
    }
    if (stamps->count == MAX_REGIONS) {
        return err_set(err, RC_USAGE, "an account may have %d regions", MAX_REGIONS);
    }
    stamps->all[stamps->count++].name = arena_copy(&stamps->arena, name).ptr;
    return RC_OK;
}

static enum rc read_names(const struct arguments *arguments, struct stamps *stamps,
                          const struct server_options *options, struct err *err)
{
    static const char *const excluded[] = {"store", "region", "join", "region-address"};
    for (size_t i = 0; i < COUNT_OF(excluded); i++) {
        if (argument(arguments, excluded[i])) {
            return err_set(err, RC_USAGE, "--regions cannot go with --%s", excluded[i]);
        }
    }
    struct slice rest = slice_from(argument(arguments, "regions"));
    for (bool has_more = true; has_more;) {
        has_more = slice_has_any(rest, ",");
        TRY(add_name(stamps, slice_trim(slice_cut(&rest, ','), " "), err));
    }
    if (PORT_BLOBS + options->port_offset + (int)(stamps->count - 1) * PORTS_PER_REGION >
        UINT16_MAX) {
        return err_set(err, RC_USAGE, "--port-offset leaves no room for so many regions");
    }
    return RC_OK;
}

enum rc stamps_read_options(const struct arguments *arguments, struct stamps *stamps,
                            struct server_options *options, struct err *err)
{
    options->region_name = argument(arguments, "region");
    if (options->region_name) {
        TRY(region_name_check(slice_from(options->region_name), err));
    }
    TRY(read_addresses(arguments, "region-address", &options->region_addresses, err));
    TRY(read_addresses(arguments, "join", &options->join_address, err));
    if (!options->join_address && argument(arguments, "secret-file")) {
        return err_set(err, RC_USAGE, "--secret-file goes with --join");
    }
    if (argument(arguments, "regions")) {
        return read_names(arguments, stamps, options, err);
    }
    stamps->count = 1;
    if (options->join_address && !options->region_name) {
        return err_set(err, RC_USAGE, "--join needs a name for this region: give --region");
    }
    return options->join_address
               ? read_secret(arguments, &stamps->arena, &options->join_secret, err)
               : RC_OK;
}

static void follow_first(struct stamps *stamps, size_t place)
{
    struct server_options *options = &stamps->all[place].options;
    struct buffer address = {0};
    struct buffer secret = {0};
    char *directory = mem_printf("%s/regions/%s", options->data_directory, options->region_name);
    server_write_invitation(stamps->all[0].server, &address, &secret);
    options->data_directory = arena_copy(&stamps->arena, slice_from(directory)).ptr;
    options->join_address = arena_copy(&stamps->arena, buffer_slice(&address)).ptr;
    options->join_secret = arena_copy(&stamps->arena, buffer_slice(&secret));
    options->port_offset += (int)place * PORTS_PER_REGION;
    free(directory);
    buffer_free(&address);
    buffer_free(&secret);
}

enum rc stamps_start(struct stamps *stamps, const struct server_options *options, struct err *err)
{
    for (size_t i = 0; i < stamps->count; i++) {
        struct stamp *stamp = &stamps->all[i];
        stamp->options = *options;
        stamp->options.region_name = stamp->name ? stamp->name : options->region_name;
        if (i > 0) {
            follow_first(stamps, i);
        }
        if (server_start(&stamp->options, &stamp->server, err) != RC_OK) {
            return i > 0 ? err_wrap(err, "the region '%s'", stamp->name) : err->code;
        }
    }
    return RC_OK;
}

static void *stop(void *server)
{
    server_stop(server);
    return NULL;
}

/* All at once, or the later ones would wait their turn and complain of missing the earlier. */
void stamps_stop(struct stamps *stamps)
{
    pthread_t threads[MAX_REGIONS];
    size_t started = 0;
    for (; started < stamps->count && stamps->all[started].server; started++) {
        thread_start(&threads[started], stop, stamps->all[started].server);
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
}

void stamps_write_summary(struct buffer *out, const struct stamps *stamps)
{
    for (size_t i = 0; i < stamps->count; i++) {
        if (stamps->all[i].name) {
            buffer_printf(out, "Region %s\n", stamps->all[i].name);
        }
        server_write_summary(out, stamps->all[i].server);
    }
}

#include "server/joining.h"

#include "client/channel.h"

#include <stdio.h>

struct welcome {
    bool emulator;
    struct authority authority;
    struct slice keys[ACCOUNT_KEYS];
};

static void carry_welcome(struct courier *courier, struct welcome *welcome)
{
    CARRY(courier, welcome->emulator);
    carry_slice(courier, &welcome->authority.certificate);
    carry_slice(courier, &welcome->authority.private_key);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        carry_slice(courier, &welcome->keys[which]);
    }
}

void joining_write_welcome(struct server_keys *keys, struct buffer *out)
{
    struct welcome welcome = {keys->emulator, keys->home->authority};
    server_keys_get_private(keys, welcome.keys);
    carry_welcome(&(struct courier){.out = out}, &welcome);
}

static struct invitation invitation_in(const struct server_options *options)
{
    return (struct invitation){slice_from(options->join_address), options->join_secret};
}

static enum rc take_welcome(const struct server_options *options, struct slice bytes,
                            bool store_is_new, struct home *home, struct err *err)
{
    struct courier courier = {.in.rest = bytes};
    struct welcome welcome;
    carry_welcome(&courier, &welcome);
    if (courier.in.failed) {
        return err_set(err, RC_INVALID, "the region's answer is malformed");
    }
    if (welcome.emulator != options->emulator) {
        return err_set(err, RC_INVALID,
                       "give --emulator to every region of an account, or to none");
    }
    /* With the account's authority, it is one whose first try at joining was cut short. */
    if (!store_is_new && !slice_equal(home->authority.certificate, welcome.authority.certificate)) {
        return err_set(err, RC_INVALID,
                       "this region has been started before, as an account of its own; a region "
                       "joins with a new data directory and store");
    }
    struct slice keys[KEY_USES];
    memcpy(keys, home->keys, sizeof keys);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        keys[key_use_of(which)] = welcome.keys[which];
    }
    TRY(home_adopt_keys(home, keys, err));
    return home_adopt_authority(home, welcome.authority, err);
}

enum rc joining_prepare(const struct server_options *options, struct store *store,
                        struct home *home, struct err *err)
{
    struct topology topology;
    if (!options->join_address) {
        return RC_OK;
    }
    enum rc found = documents_peek_topology(store, &topology, err);
    if (found != RC_OK && found != RC_NOT_FOUND) {
        return found;
    }
    if (found == RC_OK && topology_view(&topology).member_span > 1) {
        return RC_OK;
    }
    if (options->join_secret.len == 0) {
        return err_set(err, RC_INVALID,
                       "--join needs the account's secret, in HOLDFAST_REGION_SECRET or "
                       "--secret-file; `holdfast region invite` gives it");
    }
    struct buffer welcome = {0};
    enum rc rc = regions_fetch_welcome(invitation_in(options), &welcome, err);
    if (rc == RC_OK) {
        rc = take_welcome(options, buffer_slice(&welcome), found == RC_NOT_FOUND, home, err);
    }
    buffer_free(&welcome);
    return rc == RC_OK ? RC_OK : err_wrap(err, "join");
}

static void write_address(char *out, size_t size, const struct endpoints *endpoints, int port)
{
    struct endpoint endpoint = {.port = (uint16_t)(port + endpoints->port_offset)};
    struct buffer text = {0};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", endpoints->host);
    endpoint_write_authority(&text, &endpoint);
    snprintf(out, size, "%.*s", SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
}

enum rc joining_finish(const struct server_options *options, const struct endpoints *endpoints,
                       struct documents *documents, struct err *err)
{
    struct member self = {0};
    snprintf(self.name, sizeof self.name, "%s", options->region_name ? options->region_name : "");
    write_address(self.endpoint, sizeof self.endpoint, endpoints, PORT_DOCUMENTS);
    write_address(self.addresses, sizeof self.addresses, endpoints, PORT_REGIONS);
    if (options->region_addresses) {
        snprintf(self.addresses, sizeof self.addresses, "%s", options->region_addresses);
    }
    bool joins = options->join_address && documents_view(documents).member_span == 1;
    if (joins && regions_join(documents, invitation_in(options), &self, err) != RC_OK) {
        return err_wrap(err, "join");
    }
    TRY(regions_describe(documents, &self, err));
    if (options->join_address && !joins) {
        regions_introduce(documents, slice_from(options->join_address));
    }
    return RC_OK;
}

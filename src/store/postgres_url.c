#include "store/postgres_url.h"

#include "base/clock.h"

#include <netdb.h>
#include <stdio.h>

enum {
    DEFAULT_CONNECT_TIMEOUT_SECONDS = 5,
    MAX_SETTINGS = 96, /* Twice what libpq knows. */
};

/* libpq's two lists. Of two settings with one name, the later counts unless it is empty. */
struct settings {
    const char *names[MAX_SETTINGS + 1];
    const char *values[MAX_SETTINGS + 1];
    size_t count;
};

static struct slice option(const struct pg_url *url, const char *keyword)
{
    for (const PQconninfoOption *given = url->options; given->keyword; given++) {
        if (strcmp(given->keyword, keyword) == 0) {
            return slice_from(given->val);
        }
    }
    return SLICE_NONE;
}

static size_t list_length(struct slice list)
{
    size_t length = list.len > 0;
    for (size_t i = 0; i < list.len; i++) {
        length += list.ptr[i] == ',';
    }
    return length;
}

/* A bare '@' or '/' in a password makes libpq take a part of it for a host, a port or a database,
 * and its errors quote those. A host may begin with '@', as an abstract socket does. */
static bool has_spilt_password(const struct pg_url *url, const char *text)
{
    struct slice ports = slice_trim(option(url, "port"), "0123456789,");
    bool is_in_host = slice_has_any(slice_after(option(url, "host"), 1), "@");
    bool is_in_database = slice_has_any(option(url, "dbname"), "@") && !strstr(text, "%40");
    return ports.len > 0 || is_in_host || is_in_database;
}

static char *label_of(const struct pg_host *host)
{
    const char *name = host->name[0] ? host->name : host->address;
    if (!name[0]) {
        name = "the default host";
    }
    if (!host->port[0]) {
        return mem_string(slice_from(name));
    }
    return mem_printf(strchr(name, ':') ? "[%s]:%s" : "%s:%s", name, host->port);
}

static enum rc list_hosts(struct pg_url *url, struct err *err)
{
    struct slice names = option(url, "host");
    struct slice addresses = option(url, "hostaddr");
    struct slice ports = option(url, "port");
    size_t count = max_u64(1, max_u64(list_length(names), list_length(addresses)));
    bool shares_port = list_length(ports) <= 1;
    bool has_both = names.len > 0 && addresses.len > 0;
    if ((!shares_port && list_length(ports) != count) ||
        (has_both && list_length(names) != list_length(addresses))) {
        return err_set(err, RC_INVALID,
                       "the PostgreSQL URL lists different numbers of hosts, addresses and ports");
    }
    url->hosts = mem_zeroed(count, sizeof *url->hosts);
    url->host_count = count;
    for (struct pg_host *host = url->hosts; host < url->hosts + count; host++) {
        host->name = mem_string(slice_cut(&names, ','));
        host->address = mem_string(slice_cut(&addresses, ','));
        host->port = mem_string(shares_port ? ports : slice_cut(&ports, ','));
        host->label = label_of(host);
    }
    return RC_OK;
}

enum rc pg_url_parse(const char *text, struct pg_url *url, struct err *err)
{
    /* libpq's own error would quote the URL, password and all. */
    *url = (struct pg_url){.options = PQconninfoParse(text, NULL)};
    if (!url->options || has_spilt_password(url, text)) {
        return err_set(err, RC_INVALID,
                       "the PostgreSQL URL is malformed; its form is "
                       "postgresql://user:password@host:port/database");
    }
    uint64_t seconds = 0;
    if (!slice_to_u64(option(url, "connect_timeout"), &seconds) || seconds == 0) {
        seconds = DEFAULT_CONNECT_TIMEOUT_SECONDS;
    }
    url->connect_timeout_ms = min_u64(seconds, DAY_MS / SECOND_MS) * SECOND_MS;
    return list_hosts(url, err);
}

void pg_url_free(struct pg_url *url)
{
    for (size_t i = 0; i < url->host_count; i++) {
        free(url->hosts[i].name);
        free(url->hosts[i].address);
        free(url->hosts[i].port);
        free(url->hosts[i].label);
    }
    free(url->hosts);
    PQconninfoFree(url->options);
}

static bool needs_resolving(const struct pg_host *host)
{
    bool is_socket = host->name[0] == '/' || host->name[0] == '@';
    return host->name[0] && !is_socket && !host->address[0];
}

enum rc pg_url_resolve(const struct pg_url *url, const struct pg_host *host,
                       struct pg_target targets[PG_MAX_ADDRESSES], size_t *count, struct err *err)
{
    *count = 0;
    if (!needs_resolving(host)) {
        targets[0] = (struct pg_target){url, host};
        snprintf(targets[0].address, sizeof targets[0].address, "%s", host->address);
        *count = 1;
        return RC_OK;
    }
    struct addrinfo *found = NULL;
    int failure =
        getaddrinfo(host->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        return err_set(err, RC_UNAVAILABLE, "PostgreSQL at %s cannot be found: %s", host->label,
                       gai_strerror(failure));
    }
    for (struct addrinfo *next = found; next && *count < PG_MAX_ADDRESSES; next = next->ai_next) {
        struct pg_target *target = &targets[(*count)++];
        *target = (struct pg_target){url, host};
        /* If this fails the address stays empty, and libpq resolves the name itself. */
        getnameinfo(next->ai_addr, next->ai_addrlen, target->address, sizeof target->address, NULL,
                    0, NI_NUMERICHOST);
    }
    freeaddrinfo(found);
    return RC_OK;
}

static void set(struct settings *settings, const char *name, const char *value)
{
    if (value && settings->count < MAX_SETTINGS) {
        settings->names[settings->count] = name;
        settings->values[settings->count++] = value;
    }
}

static bool lists_hosts(const char *keyword)
{
    struct slice name = slice_from(keyword);
    return slice_is(name, "host") || slice_is(name, "hostaddr") || slice_is(name, "port");
}

PGconn *pg_target_dial(const struct pg_target *target)
{
    struct settings settings = {0};
    set(&settings, "application_name", "holdfast");
    set(&settings, "tcp_user_timeout", "10000");
    set(&settings, "keepalives_idle", "5");
    set(&settings, "keepalives_interval", "1");
    for (const PQconninfoOption *given = target->url->options; given->keyword; given++) {
        if (!lists_hosts(given->keyword)) {
            set(&settings, given->keyword, given->val);
        }
    }
    /* With an address libpq asks no DNS, and keeps the name for TLS and the password file. */
    set(&settings, "host", target->host->name);
    set(&settings, "hostaddr", target->address);
    set(&settings, "port", target->host->port);
    /* Where the hosts come from the environment or a service file, libpq has to choose. */
    bool is_chosen = target->host->name[0] || target->address[0];
    set(&settings, "target_session_attrs", is_chosen ? "any" : "read-write");
    return mem_require(PQconnectStartParams(settings.names, settings.values, false));
}

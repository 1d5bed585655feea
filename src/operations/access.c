#include "operations/access.h"

#include "base/encoding.h"
#include "base/signature.h"

#include <arpa/inet.h>
#include <inttypes.h>

/* A token is PURPOSE.EXPIRY.SIGNATURE, with the expiry in milliseconds since the epoch. */
#define LINK "link"
#define SESSION "session"

/* What a session may call. None gives out a key, which would outlast the session. */
static const char *const CONSOLE_AREAS[] = {
    "audit",    "conflicts",  "dead-letters", "documents", "drain",   "entities", "health",  "lag",
    "messages", "namespaces", "outbox",       "overview",  "pairing", "regions",  "workers",
};

const char *actor_name(enum actor actor)
{
    return actor == ACTOR_CONSOLE ? "console" : "key";
}

static void write_token(struct buffer *out, struct slice key, const char *purpose,
                        uint64_t expiry_ms)
{
    char *claim = mem_printf("%s.%" PRIu64, purpose, expiry_ms);
    struct signing_key *signer = signing_key_new(key);
    struct buffer signature = {0};
    signature_write(&signature, signer, slice_from(claim));
    buffer_printf(out, "%s.%.*s", claim, SLICE_ARG(buffer_slice(&signature)));
    buffer_free(&signature);
    signing_key_free(signer);
    free(claim);
}

static bool is_token_for(struct slice credential, const char *purpose)
{
    return slice_is(slice_cut(&credential, '.'), purpose);
}

static enum rc check_token(struct slice key, struct slice token, struct err *err)
{
    struct slice signature = token;
    struct slice purpose = slice_cut(&signature, '.');
    struct slice expiry = slice_cut(&signature, '.');
    struct slice claim = slice_head(token, purpose.len + 1 + expiry.len);
    uint64_t expiry_ms = 0;
    if (!slice_to_u64(expiry, &expiry_ms) || !signature_matches_secret(key, claim, signature)) {
        return err_set(err, RC_UNAUTHORIZED, "the %.*s is damaged, or is for another server",
                       SLICE_ARG(purpose));
    }
    if (expiry_ms <= clock_wall_ms()) {
        return err_set(err, RC_UNAUTHORIZED, "the %.*s has expired", SLICE_ARG(purpose));
    }
    return RC_OK;
}

/* Drops the port, which a mapping may have changed, and the brackets of an IPv6 address. */
static struct slice name_in(struct slice authority)
{
    char end = slice_strip_prefix(&authority, "[") ? ']' : ':';
    return slice_cut(&authority, end);
}

static bool is_ip_address(struct slice name)
{
    char *text = mem_printf("%.*s", SLICE_ARG(name));
    struct in6_addr address;
    bool is_address =
        inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
    free(text);
    return is_address;
}

enum rc access_check_host(const struct access *access, const struct http_exchange *exchange,
                          struct err *err)
{
    struct slice name = name_in(http_header(exchange->request, "host"));
    /* Under TLS the browser has compared the name with the certificate. */
    if (connection_is_tls(exchange->connection) || is_ip_address(name) ||
        slice_is_nocase(name, "localhost") || slice_is_nocase(name, access->host)) {
        return RC_OK;
    }
    return err_set(err, RC_FORBIDDEN,
                   "a browser must reach this server by an IP address, as localhost, by the name "
                   "given to --hostname, or under TLS");
}

/* Browsers send Sec-Fetch-Site only to loopback and under TLS. It is preferred because it stays
 * right behind a proxy that rewrites Host. */
static bool is_from_another_site(const struct http_message *request)
{
    struct slice site = http_header(request, "sec-fetch-site");
    if (site.ptr) {
        return !slice_is(site, "same-origin") && !slice_is(site, "none");
    }
    struct slice origin = http_header(request, "origin");
    if (!origin.ptr) {
        return false;
    }
    bool is_web = slice_strip_prefix(&origin, "http://") || slice_strip_prefix(&origin, "https://");
    return !is_web || !slice_equal_nocase(origin, http_header(request, "host"));
}

/* Accepts the key, or a token for that purpose. Programs that have the key may use any name for the
 * server. */
static enum rc identify(const struct access *access, const struct http_exchange *exchange,
                        const char *purpose, enum actor *out, struct err *err)
{
    const struct http_message *request = exchange->request;
    struct slice credential = http_header(request, "authorization");
    bool is_bearer = slice_strip_prefix(&credential, "Bearer ");
    *out = is_bearer && is_token_for(credential, purpose) ? ACTOR_CONSOLE : ACTOR_KEY;
    if (is_from_another_site(request)) {
        return err_set(err, RC_FORBIDDEN, "requests from other sites' pages are refused");
    }
    if (*out == ACTOR_CONSOLE || http_header(request, "origin").ptr) {
        TRY(access_check_host(access, exchange, err));
    }
    if (*out == ACTOR_CONSOLE) {
        return check_token(access->key, credential, err);
    }
    if (!is_bearer || !secrets_equal(credential, access->key)) {
        return err_set(err, RC_UNAUTHORIZED,
                       "the operator key is missing or wrong; send Authorization: Bearer KEY");
    }
    return RC_OK;
}

static bool is_open_to_console(struct slice path)
{
    bool is_api = slice_strip_prefix(&path, "/api/");
    struct slice area = slice_cut(&path, '/');
    for (size_t i = 0; is_api && i < COUNT_OF(CONSOLE_AREAS); i++) {
        if (slice_is(area, CONSOLE_AREAS[i])) {
            return true;
        }
    }
    return false;
}

enum rc access_check(const struct access *access, const struct http_exchange *exchange,
                     enum actor *out, struct err *err)
{
    TRY(identify(access, exchange, SESSION, out, err));
    if (*out == ACTOR_CONSOLE && !is_open_to_console(exchange->request->path)) {
        return err_set(err, RC_FORBIDDEN, "this call needs the operator key, not a session");
    }
    return RC_OK;
}

void access_write_link(struct buffer *out, struct slice url, struct slice key)
{
    struct buffer token = {0};
    write_token(&token, key, LINK, clock_wall_ms() + LINK_LIFETIME_MS);
    slice_strip_suffix(&url, "/");
    buffer_printf(out, "%.*s/#sign-in=", SLICE_ARG(url));
    percent_encode(out, buffer_slice(&token));
    buffer_free(&token);
}

enum rc access_start_session(const struct access *access, const struct http_exchange *exchange,
                             struct buffer *out, bool *had_link, struct err *err)
{
    enum actor actor = ACTOR_KEY;
    TRY(identify(access, exchange, LINK, &actor, err));
    *had_link = actor == ACTOR_CONSOLE;
    write_token(out, access->key, SESSION, clock_wall_ms() + SESSION_LIFETIME_MS);
    return RC_OK;
}

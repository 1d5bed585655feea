#include "http/handshake.h"

#include "base/encoding.h"

#include <openssl/sha.h>

#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    KEY_SIZE = 16
};

/* Walks a header that is a list, whether it is separated by commas or repeated. */
struct header_items {
    const struct http_message *request;
    const char *name;
    size_t next_header;
    struct slice rest;
};

static bool next_item(struct header_items *items, struct slice *item)
{
    while (items->rest.len == 0) {
        if (items->next_header == items->request->header_count) {
            return false;
        }
        const struct http_header *header = &items->request->headers[items->next_header++];
        items->rest = slice_is(header->name, items->name) ? header->value : SLICE_NONE;
    }
    *item = slice_trim(slice_cut(&items->rest, ','), " \t");
    return true;
}

bool handshake_is_addressed(const struct http_message *request, const struct websocket_route *route)
{
    struct buffer decoded = {0};
    bool valid = percent_decode(&decoded, request->path);
    struct slice path = buffer_slice(&decoded);
    slice_strip_suffix(&path, "/");
    bool addressed = valid && slice_is_nocase(path, route->path);
    buffer_free(&decoded);
    return addressed;
}

static bool asks_for_websocket(const struct http_message *request)
{
    struct header_items protocols = {request, "upgrade"};
    for (struct slice protocol; request->wants_upgrade && next_item(&protocols, &protocol);) {
        if (slice_is_nocase(protocol, "websocket")) {
            return true;
        }
    }
    return false;
}

static bool has_valid_key(const struct http_message *request)
{
    struct buffer key = {0};
    bool valid =
        base64_decode(&key, http_header(request, "sec-websocket-key")) && key.len == KEY_SIZE;
    buffer_free(&key);
    return valid;
}

static struct slice choose_subprotocol(const struct http_message *request,
                                       const struct websocket_route *route)
{
    struct header_items offers = {request, "sec-websocket-protocol"};
    for (struct slice offer; next_item(&offers, &offer);) {
        for (const char *const *known = route->subprotocols; *known; known++) {
            if (slice_is(offer, *known)) {
                return offer;
            }
        }
    }
    return SLICE_NONE;
}

enum rc handshake_check(const struct http_message *request, const struct websocket_route *route,
                        struct slice *subprotocol, struct err *err)
{
    if (request->method != HTTP_GET || request->body.len > 0 || !asks_for_websocket(request)) {
        return err_set(err, RC_INVALID,
                       "%s takes only a GET in HTTP/1.1 that upgrades to a WebSocket", route->path);
    }
    if (!slice_is(http_header(request, "sec-websocket-version"), WEBSOCKET_VERSION)) {
        return err_set(err, RC_INVALID, "Sec-WebSocket-Version must be " WEBSOCKET_VERSION);
    }
    if (!has_valid_key(request)) {
        return err_set(err, RC_INVALID, "Sec-WebSocket-Key must be %d bytes in base64", KEY_SIZE);
    }
    *subprotocol = choose_subprotocol(request, route);
    if (!subprotocol->ptr) {
        return err_set(err, RC_INVALID, "Sec-WebSocket-Protocol must offer %s",
                       route->subprotocols[0]);
    }
    return RC_OK;
}

void handshake_write_accept(struct buffer *out, const struct http_message *request)
{
    struct buffer text = {0};
    buffer_append(&text, http_header(request, "sec-websocket-key"));
    buffer_text(&text, ACCEPT_SUFFIX);
    uint8_t digest[SHA_DIGEST_LENGTH];
    mem_require(SHA1((const uint8_t *)text.data, text.len, digest));
    base64_encode(out, slice_of(digest, sizeof digest));
    buffer_free(&text);
}

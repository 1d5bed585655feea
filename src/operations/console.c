#include "operations/console.h"

#include "operations/deed.h"

/* Nothing is loaded from elsewhere, nothing inline runs, and no string can become markup. */
#define CONTENT_SECURITY_POLICY                                                  \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "  \
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; " \
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

static const struct {
    const char *name;
    const char *value;
} HEADERS[] = {
    {"Content-Security-Policy", CONTENT_SECURITY_POLICY},
    {"X-Frame-Options", "DENY"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

const struct console_file *console_find_file(struct slice path)
{
    for (const struct console_file *file = console_files; file->path; file++) {
        if (slice_is(path, file->path)) {
            return file;
        }
    }
    return NULL;
}

static void reply(struct http_exchange *exchange, const char *content_type, const struct err *err)
{
    if (err->code != RC_OK) {
        exchange->service->refuse(exchange, http_status_of(err->code), err);
        return;
    }
    http_reply_status(exchange, HTTP_STATUS_OK);
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++) {
        http_reply_header(exchange, HEADERS[i].name, slice_from(HEADERS[i].value));
    }
    http_reply_end(exchange, content_type);
}

static void record_sign_in(const struct operations_backend *backend, struct http_exchange *exchange,
                           bool had_link)
{
    struct audit_entry entry = {.node = backend->node};
    deed_describe(&entry, exchange, ACTOR_CONSOLE);
    deed_conclude(&entry, &exchange->arena, HTTP_STATUS_OK,
                  had_link ? "with a link" : "with the key");
    entry.action = "sign in";
    recorder_note_new(backend->recorder, &entry);
}

static void sign_in(const struct operations_service *service, struct http_exchange *exchange)
{
    struct err err;
    bool had_link = false;
    buffer_text(&exchange->body, "{\"token\":\"");
    err.code = access_start_session(&service->access, exchange, &exchange->body, &had_link, &err);
    buffer_text(&exchange->body, "\"}");
    if (err.code == RC_OK) {
        record_sign_in(&service->backend, exchange, had_link);
    }
    reply(exchange, "application/json", &err);
}

static void send_file(const struct access *access, struct http_exchange *exchange,
                      const struct console_file *file)
{
    struct err err;
    err.code = access_check_host(access, exchange, &err);
    buffer_append(&exchange->body, file->bytes);
    reply(exchange, file->content_type, &err);
}

bool console_answer(const struct operations_service *service, struct http_exchange *exchange)
{
    const struct http_message *request = exchange->request;
    if (request->method == HTTP_POST && slice_is(request->path, "/console/session")) {
        sign_in(service, exchange);
        return true;
    }
    bool reads = request->method == HTTP_GET || request->method == HTTP_HEAD;
    const struct console_file *file = reads ? console_find_file(request->path) : NULL;
    if (file) {
        send_file(&service->access, exchange, file);
    }
    return file != NULL;
}

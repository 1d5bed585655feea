#include "api/http.h"

#include "common/program.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BODY_SIZE = 64 * 1024,
    /* Each may bring one to the database and one to the broker, and 1,024 files is a usual limit.
     */
    MAX_CONNECTIONS = 256,
    IDLE_SECONDS = 30,
    DECIMAL = 10,
};

/* A request's body, as far as it has come. */
struct upload {
    char *data;
    size_t size;
    bool is_too_large;
};

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply reply)
{
    struct MHD_Response *response = allocated(
        MHD_create_response_from_buffer(strlen(reply.body), reply.body, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    if (reply.header_name) {
        MHD_add_response_header(response, reply.header_name, reply.header);
    }
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse_size(struct MHD_Connection *connection)
{
    return send_reply(connection, reply_refusal(MHD_HTTP_CONTENT_TOO_LARGE,
                                                "the body is over %d bytes", MAX_BODY_SIZE));
}

/* No answer can be given in the middle of a body, so what is beyond the limit is dropped. */
static void append(struct upload *upload, const char *data, size_t size)
{
    if (size > MAX_BODY_SIZE - upload->size) {
        upload->is_too_large = true;
        return;
    }
    upload->data = allocated(realloc(upload->data, upload->size + size));
    memcpy(upload->data + upload->size, data, size);
    upload->size += size;
}

/* It is called with the headers, then with each piece of the body, and then once more. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **state)
{
    (void)version;
    const struct http_server *server = context;
    struct request request = {.connection = connection, .method = method, .path = path};
    struct upload *upload = *state;
    if (!upload) {
        const char *length = request_header(&request, MHD_HTTP_HEADER_CONTENT_LENGTH);
        if (length && strtoull(length, NULL, DECIMAL) > MAX_BODY_SIZE) {
            return refuse_size(connection);
        }
        *state = allocated(calloc(1, sizeof *upload));
        return MHD_YES;
    }
    if (*piece_size > 0) {
        append(upload, piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (upload->is_too_large) {
        return refuse_size(connection);
    }
    request.body = (struct hf_bytes){upload->data, upload->size};
    return send_reply(connection, server->handle(server->context, &request));
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why)
{
    (void)context;
    (void)connection;
    (void)why;
    struct upload *upload = *state;
    if (upload) {
        free(upload->data);
    }
    free(upload);
}

enum hf_code http_start(struct http_server *server, const char *host, unsigned port,
                        struct hf_error *error)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    bool is_v6 = inet_pton(AF_INET6, host, &v6.sin6_addr) == 1;
    if (!is_v6 && inet_pton(AF_INET, host, &v4.sin_addr) != 1) {
        return hf_fail(error, HF_INVALID, "%s is not an IP address", host);
    }
    const struct sockaddr *address = is_v6 ? (struct sockaddr *)&v6 : (struct sockaddr *)&v4;

    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    if (is_v6) {
        flags |= MHD_USE_IPv6;
    }
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
                                      MHD_OPTION_SOCK_ADDR, address,
                                      MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                      MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        return hf_fail(error, HF_FAILED, "cannot listen on port %u of %s: %s", port, host,
                       strerror(errno));
    }
    server->port =
        port ? port : MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    return HF_OK;
}

void http_stop(struct http_server *server)
{
    MHD_stop_daemon(server->daemon);
}

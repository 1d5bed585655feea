/* container.h: the parts of the operations API that are about one container. They block. */
#pragma once

#include "server/api/areas.h"

struct container_request {
    struct api_request api;
    struct documents *documents;
    const struct namespaces *namespaces;
    const struct resource *container;
    struct buffer *out;
};

typedef enum rc (*container_handler)(const struct container_request *request, struct err *err);

/* Finds the container that the parameters name, and has the handler answer. */
enum rc container_api_find(struct server *server, struct api_request api, container_handler handle,
                           struct err *err);

/* The same, but the handler is given an open JSON array, for the rows of the answer. */
enum rc container_api_answer(struct server *server, struct api_request api,
                             container_handler handle, struct err *err);

/* A hidden record's id is its number in hexadecimal, which needs no quoting in a shell. One that is
 * not needed is 0 if it is not given. */
enum rc container_api_read_id(const struct container_request *request, const char *parameter,
                              bool is_needed, uint64_t *out, struct err *err);
enum rc container_api_parse_id(struct slice text, const char *kind, uint64_t *out, struct err *err);
void container_api_write_id(struct buffer *out, const char *name, uint64_t number);

void container_api_write_time(struct buffer *out, const char *name, uint64_t wall_ms);
bool container_api_page_is_full(const struct container_request *request);

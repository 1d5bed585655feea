/* service.h: the operations port: health, and the API behind the commands. */
#pragma once

#include "http/server.h"

struct operations_service {
    struct http_service http;
    struct slice key;
    struct slice environment; /* A JSON object: what `holdfast env` prints. */
};

/* Borrows all that it is given. */
void operations_service_init(struct operations_service *service, struct slice key,
                             struct slice environment);

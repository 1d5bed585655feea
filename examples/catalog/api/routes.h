/* routes.h: finds a request's route, makes the checks that routes share, and calls it. */
#pragma once

#include "api/http.h"

/* The context is a struct api. */
struct reply route_request(void *context, const struct request *request);

/* service.h: the port for checkpoint blobs. It refuses every request, in Blob storage's own form.
 */
#pragma once

#include "http/server.h"

extern const struct http_service blob_service;

/* probe.h: the health port of Microsoft's Cosmos DB emulator, which test harnesses poll. */
#pragma once

#include "http/server.h"

/* It always says yes: no port answers before the server is ready. */
extern const struct http_service probe_service;

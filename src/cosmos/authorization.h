/* authorization.h: checks a request's master-key signature. */
#pragma once

#include "base/signature.h"
#include "cosmos/address.h"
#include "http/message.h"

enum rc cosmos_authorize(const struct signing_key *key, const struct http_message *request,
                         const struct address *address, uint64_t now_ms, struct err *err);

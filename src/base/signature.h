/* signature.h: HMAC-SHA256 in base64, the signature of every Azure key. */
#pragma once

#include "base/buffer.h"

/* Immutable once made, so any thread may sign with it. */
struct signing_key;

struct signing_key *signing_key_new(struct slice secret);
struct signing_key *signing_key_from_base64(struct slice text); /* NULL if it is malformed. */
void signing_key_free(struct signing_key *key);                 /* Accepts NULL. */

void signature_write(struct buffer *out, const struct signing_key *key, struct slice message);
bool signature_matches(const struct signing_key *key, struct slice message, struct slice signature);

/* For a secret that the caller keeps itself. */
bool signature_matches_secret(struct slice secret, struct slice message, struct slice signature);

/* Takes the same time wherever two secrets of one length differ. */
bool secrets_equal(struct slice a, struct slice b);

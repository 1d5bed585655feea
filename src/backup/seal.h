/* seal.h: a backup file's header, and the key that it gives to the file's blocks.
 * Every block has a tag from AES-256-GCM. Without a secret the key is no secret either: the block
 * stays readable, and its tag is only a checksum. One thread uses a seal at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/evp.h>

enum {
    SEAL_HEADER_SIZE = 80,
    SEAL_TAG_SIZE = 16
};

struct seal {
    uint64_t file_id; /* Random, and not 0. */
    bool encrypts;
    EVP_CIPHER_CTX *cipher;
};

/* The secret is absent for a file that is not encrypted. Call seal_free whatever the result. */
void seal_create(struct seal *seal, struct slice secret, char header[SEAL_HEADER_SIZE]);

/* RC_UNAUTHORIZED if the file is whole, and was made with another secret, or with none. */
enum rc seal_open(struct seal *seal, struct slice secret, const char header[SEAL_HEADER_SIZE],
                  struct err *err);

void seal_free(struct seal *seal);

/* A block's offset in its file is its nonce, so it is good nowhere else. The head is never
 * encrypted. */
struct sealed_block {
    uint64_t offset;
    struct slice head;
    char *payload; /* It is changed in place, and followed by the tag. */
    size_t len;
};

void seal_block(struct seal *seal, struct sealed_block block);

/* False if any of it has been altered. */
bool unseal_block(struct seal *seal, struct sealed_block block);

/* Reads a key file into a secret. White space around it, and a byte-order mark, do not count. */
enum rc seal_read_secret(const char *path, struct buffer *out, struct err *err);

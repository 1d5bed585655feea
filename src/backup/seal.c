/* A header is the magic text, the format (4 bytes), whether it is encrypted (4), the salt, a value
 * that only the right secret gives, and a checksum of all that. */
#include "backup/seal.h"

#include "base/binary.h"
#include "base/file.h"
#include "base/random.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <xxhash.h>

#define MAGIC "Holdfast backup\n"

enum {
    BACKUP_FORMAT = 1,
    FORMAT_AT = sizeof MAGIC - 1,
    ENCRYPTS_AT = FORMAT_AT + sizeof(uint32_t),
    SALT_AT = ENCRYPTS_AT + sizeof(uint32_t),
    SALT_SIZE = 32,
    PROOF_AT = SALT_AT + SALT_SIZE,
    PROOF_SIZE = 16,
    CHECKSUM_AT = PROOF_AT + PROOF_SIZE,
    KEY_SIZE = 32,
    NONCE_SIZE = 12,
    MIN_SECRET_SIZE = 32,
    MAX_KEY_FILE_SIZE = 4096
};

_Static_assert(CHECKSUM_AT + sizeof(uint64_t) == SEAL_HEADER_SIZE, "the fields fill the header");

/* These calls fail only for want of memory. */
static void require(int outcome)
{
    if (outcome != 1) {
        mem_require(NULL);
    }
}

/* One HMAC of the header's start gives the key, and after it the proof. */
static void derive(struct seal *seal, struct slice secret, const char *header, char *proof)
{
    unsigned char derived[EVP_MAX_MD_SIZE];
    mem_require(HMAC(EVP_sha512(), secret.ptr ? secret.ptr : "", (int)secret.len,
                     (const unsigned char *)header, PROOF_AT, derived, NULL));
    memcpy(proof, derived + KEY_SIZE, PROOF_SIZE);
    seal->file_id = binary_load(header + SALT_AT, sizeof seal->file_id) | 1;
    seal->encrypts = secret.ptr != NULL;
    seal->cipher = mem_require(EVP_CIPHER_CTX_new());
    require(EVP_CipherInit_ex(seal->cipher, EVP_aes_256_gcm(), NULL, derived, NULL, 1));
    OPENSSL_cleanse(derived, sizeof derived);
}

void seal_create(struct seal *seal, struct slice secret, char header[SEAL_HEADER_SIZE])
{
    memcpy(header, MAGIC, FORMAT_AT);
    binary_store(header + FORMAT_AT, BACKUP_FORMAT, sizeof(uint32_t));
    binary_store(header + ENCRYPTS_AT, secret.ptr != NULL, sizeof(uint32_t));
    random_fill(header + SALT_AT, SALT_SIZE);
    derive(seal, secret, header, header + PROOF_AT);
    binary_store(header + CHECKSUM_AT, XXH3_64bits(header, CHECKSUM_AT), sizeof(uint64_t));
}

enum rc seal_open(struct seal *seal, struct slice secret, const char header[SEAL_HEADER_SIZE],
                  struct err *err)
{
    if (memcmp(header, MAGIC, FORMAT_AT) != 0 ||
        binary_load(header + CHECKSUM_AT, sizeof(uint64_t)) != XXH3_64bits(header, CHECKSUM_AT)) {
        return err_set(err, RC_CORRUPT, "its header is damaged, or it is not a backup");
    }
    uint64_t format = binary_load(header + FORMAT_AT, sizeof(uint32_t));
    if (format > BACKUP_FORMAT) {
        return err_set(err, RC_INVALID,
                       "it has backup format %" PRIu64 ", and this program reads up to %d", format,
                       BACKUP_FORMAT);
    }
    bool is_encrypted = binary_load(header + ENCRYPTS_AT, sizeof(uint32_t)) != 0;
    if (is_encrypted != (secret.ptr != NULL)) {
        return err_set(err, RC_UNAUTHORIZED, "%s",
                       is_encrypted ? "it is encrypted; give its --key-file"
                                    : "it is not encrypted, and a --key-file was given");
    }
    char proof[PROOF_SIZE];
    derive(seal, secret, header, proof);
    if (CRYPTO_memcmp(proof, header + PROOF_AT, PROOF_SIZE) != 0) {
        return err_set(err, RC_UNAUTHORIZED, "it was encrypted with another key");
    }
    return RC_OK;
}

void seal_free(struct seal *seal)
{
    EVP_CIPHER_CTX_free(seal->cipher);
    seal->cipher = NULL;
}

static void run_cipher(struct seal *seal, struct sealed_block block, bool seals)
{
    char nonce[NONCE_SIZE] = {0};
    unsigned char *payload = (unsigned char *)block.payload;
    int done = 0;
    binary_store(nonce, block.offset, sizeof block.offset);
    require(EVP_CipherInit_ex(seal->cipher, NULL, NULL, NULL, (unsigned char *)nonce, seals));
    require(EVP_CipherUpdate(seal->cipher, NULL, &done, (const unsigned char *)block.head.ptr,
                             (int)block.head.len));
    require(EVP_CipherUpdate(seal->cipher, seal->encrypts ? payload : NULL, &done, payload,
                             (int)block.len));
}

void seal_block(struct seal *seal, struct sealed_block block)
{
    char *tag = block.payload + block.len;
    int done = 0;
    run_cipher(seal, block, true);
    require(EVP_CipherFinal_ex(seal->cipher, (unsigned char *)tag, &done));
    require(EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_GCM_GET_TAG, SEAL_TAG_SIZE, tag));
}

bool unseal_block(struct seal *seal, struct sealed_block block)
{
    char *tag = block.payload + block.len;
    int done = 0;
    run_cipher(seal, block, false);
    require(EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_GCM_SET_TAG, SEAL_TAG_SIZE, tag));
    return EVP_CipherFinal_ex(seal->cipher, (unsigned char *)tag, &done) == 1;
}

enum rc seal_read_secret(const char *path, struct buffer *out, struct err *err)
{
    TRY(file_read_up_to(path, MAX_KEY_FILE_SIZE, out, err));
    struct slice secret = buffer_slice(out);
    slice_strip_prefix(&secret, "\xEF\xBB\xBF");
    secret = slice_trim(secret, " \t\r\n");
    if (secret.len < MIN_SECRET_SIZE || !slice_is_alphanumeric_or(secret, "+/=-_")) {
        return err_set(err, RC_INVALID,
                       "%s must hold one line of at least %d characters in base64 or hexadecimal, "
                       "saved as ASCII or UTF-8; `openssl rand -base64 32` makes one",
                       path, MIN_SECRET_SIZE);
    }
    memmove(out->data, secret.ptr, secret.len);
    out->len = secret.len;
    return RC_OK;
}

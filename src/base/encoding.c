#include "base/encoding.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

enum {
    BASE64_BYTES = 3,
    BASE64_CHARACTERS = 4,
    NIBBLE_BITS = 4,
    NIBBLE_MASK = 0xF
};

void base64_encode(struct buffer *out, struct slice bytes)
{
    char *text = buffer_reserve(out, (bytes.len / BASE64_BYTES + 1) * BASE64_CHARACTERS + 1);
    out->len +=
        (size_t)EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.ptr, (int)bytes.len);
}

bool base64_decode(struct buffer *out, struct slice text)
{
    /* OpenSSL decodes padding as zero bytes wherever it stands, and skips white space. */
    struct slice digits = text;
    slice_strip_suffix(&digits, "=");
    slice_strip_suffix(&digits, "=");
    if (text.len % BASE64_CHARACTERS != 0 || !slice_is_alphanumeric_or(digits, "+/")) {
        return false;
    }
    if (text.len > 0) {
        uint8_t *bytes = (uint8_t *)buffer_reserve(out, text.len);
        int len = EVP_DecodeBlock(bytes, (const uint8_t *)text.ptr, (int)text.len);
        out->len += (size_t)len - (text.len - digits.len);
    }
    return true;
}

static void write_hex_byte(struct buffer *out, char byte, const char *digits)
{
    buffer_byte(out, (uint8_t)digits[(uint8_t)byte >> NIBBLE_BITS]);
    buffer_byte(out, (uint8_t)digits[(uint8_t)byte & NIBBLE_MASK]);
}

void percent_encode(struct buffer *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (slice_is_alphanumeric_or(slice_of(bytes.ptr + i, 1), "-._~")) {
            buffer_byte(out, (uint8_t)bytes.ptr[i]);
        } else {
            buffer_byte(out, '%');
            write_hex_byte(out, bytes.ptr[i], "0123456789ABCDEF");
        }
    }
}

bool percent_decode(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        size_t len = text.len;
        struct slice plain = slice_cut(&text, '%');
        buffer_append(out, plain);
        if (plain.len == len) {
            break;
        }
        if (text.len < 2 || !hex_decode(out, slice_head(text, 2))) {
            return false;
        }
        text = slice_after(text, 2);
    }
    return true;
}

void hex_encode(struct buffer *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        write_hex_byte(out, bytes.ptr[i], "0123456789abcdef");
    }
}

bool hex_decode(struct buffer *out, struct slice text)
{
    for (; text.len >= 2; text = slice_after(text, 2)) {
        int high = OPENSSL_hexchar2int((uint8_t)text.ptr[0]);
        int low = OPENSSL_hexchar2int((uint8_t)text.ptr[1]);
        if (high < 0 || low < 0) {
            return false;
        }
        buffer_byte(out, (uint8_t)(high << NIBBLE_BITS | low));
    }
    return text.len == 0;
}

void uuid_encode(struct buffer *out, const char bytes[UUID_SIZE])
{
    static const size_t group_sizes[] = {4, 2, 2, 2, 6};
    for (size_t group = 0; group < COUNT_OF(group_sizes); group++) {
        if (group > 0) {
            buffer_byte(out, '-');
        }
        hex_encode(out, slice_of(bytes, group_sizes[group]));
        bytes += group_sizes[group];
    }
}

void uuid_set_version(char bytes[UUID_SIZE], unsigned version)
{
    enum {
        VERSION_BYTE = 6,
        VERSION_SHIFT = 4,
        BELOW_VERSION = 0x0F,
        VARIANT_BYTE = 8,
        VARIANT = 0x80,
        BELOW_VARIANT = 0x3F,
    };
    bytes[VERSION_BYTE] =
        (char)((unsigned)(bytes[VERSION_BYTE] & BELOW_VERSION) | version << VERSION_SHIFT);
    bytes[VARIANT_BYTE] = (char)((bytes[VARIANT_BYTE] & BELOW_VARIANT) | VARIANT);
}

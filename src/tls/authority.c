#include "tls/authority.h"

#include "base/encoding.h"
#include "base/random.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum {
    AUTHORITY_DAYS = 20 * 365,
    SERVER_DAYS = 820,  /* Apple's systems refuse more than 825. A new one is made at each start. */
    BACKDATED_DAYS = 1, /* For clients whose clocks are behind. */
    NAME_SUFFIX_BYTES = 4,
};

struct extension {
    int id;
    const char *value;
};

struct request {
    const char *common_name;
    EVP_PKEY *key;
    int days;
    X509 *issuer; /* NULL for a certificate that signs itself. */
    EVP_PKEY *issuer_key;
    const struct extension *extensions;
    size_t extension_count;
};

enum rc tls_failure(const char *action, struct err *err)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return err_set(err, RC_INVALID, "%s: %s", action, reason ? reason : "TLS failure");
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct request *request)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (size_t i = 0; i < request->extension_count; i++) {
        struct extension wanted = request->extensions[i];
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, wanted.id, wanted.value);
        bool added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
        if (!added) {
            return false;
        }
    }
    return true;
}

/* NULL on failure. */
static X509 *issue(const struct request *request)
{
    X509 *certificate = mem_require(X509_new());
    X509 *issuer = request->issuer ? request->issuer : certificate;
    uint64_t serial = 0;
    random_fill(&serial, sizeof serial);

    bool issued =
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), request->days, 0, NULL) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                   (const uint8_t *)request->common_name, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, request->key) &&
        add_extensions(certificate, issuer, request) &&
        X509_sign(certificate, request->issuer_key, EVP_sha256()) > 0;
    if (!issued) {
        X509_free(certificate);
        return NULL;
    }
    return certificate;
}

static EVP_PKEY *new_key(void)
{
    return mem_require(EVP_EC_gen("P-256"));
}

/* Moves what has been written to a memory BIO into the buffer. */
static bool take_text(BIO *text, struct buffer *out)
{
    int len = BIO_pending(text);
    char *room = buffer_reserve(out, (size_t)len);
    out->len += (size_t)len;
    return BIO_read(text, room, len) == len;
}

enum rc authority_create(struct buffer *certificate, struct buffer *private_key, struct err *err)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
        {NID_subject_key_identifier, "hash"},
    };
    /* A name of its own, so that a client can trust several servers' authorities at once. */
    char suffix[NAME_SUFFIX_BYTES];
    random_fill(suffix, sizeof suffix);
    struct buffer name = {0};
    buffer_text(&name, "Holdfast authority ");
    hex_encode(&name, slice_of(suffix, sizeof suffix));
    buffer_byte(&name, '\0');

    EVP_PKEY *key = new_key();
    X509 *issued = issue(&(struct request){name.data, key, AUTHORITY_DAYS, NULL, key, extensions,
                                           COUNT_OF(extensions)});
    BIO *text = mem_require(BIO_new(BIO_s_mem()));
    bool written = issued && PEM_write_bio_X509(text, issued) && take_text(text, certificate) &&
                   PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL) &&
                   take_text(text, private_key);
    BIO_free(text);
    X509_free(issued);
    EVP_PKEY_free(key);
    buffer_free(&name);
    return written ? RC_OK : tls_failure("create the certificate authority", err);
}

static X509 *issue_for_server(X509 *issuer, EVP_PKEY *issuer_key, EVP_PKEY *key,
                              const char *const *names, size_t name_count)
{
    struct buffer list = {0};
    for (size_t i = 0; i < name_count; i++) {
        struct in6_addr address;
        bool numeric =
            inet_pton(AF_INET, names[i], &address) || inet_pton(AF_INET6, names[i], &address);
        buffer_printf(&list, "%s%s:%s", i > 0 ? "," : "", numeric ? "IP" : "DNS", names[i]);
    }
    buffer_byte(&list, '\0');
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, list.data},
    };
    X509 *certificate = issue(&(struct request){"Holdfast", key, SERVER_DAYS, issuer, issuer_key,
                                                extensions, COUNT_OF(extensions)});
    buffer_free(&list);
    return certificate;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = mem_require(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    return context;
}

static BIO *text_source(struct slice text)
{
    return mem_require(BIO_new_mem_buf(text.ptr, (int)text.len));
}

enum rc tls_server_context(struct authority authority, const char *const *names, size_t name_count,
                           SSL_CTX **out, struct err *err)
{
    BIO *certificate_text = text_source(authority.certificate);
    BIO *key_text = text_source(authority.private_key);
    X509 *issuer = PEM_read_bio_X509(certificate_text, NULL, NULL, NULL);
    EVP_PKEY *issuer_key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, NULL);
    BIO_free(certificate_text);
    BIO_free(key_text);

    EVP_PKEY *key = new_key();
    X509 *certificate = issuer && issuer_key && X509_check_private_key(issuer, issuer_key)
                            ? issue_for_server(issuer, issuer_key, key, names, name_count)
                            : NULL;
    SSL_CTX *context = new_context(TLS_server_method());
    bool ready = certificate && SSL_CTX_use_cert_and_key(context, certificate, key, NULL, true);
    X509_free(certificate);
    EVP_PKEY_free(key);
    X509_free(issuer);
    EVP_PKEY_free(issuer_key);
    if (!ready) {
        SSL_CTX_free(context);
        return tls_failure("issue the server's certificate", err);
    }
    *out = context;
    return RC_OK;
}

enum rc tls_client_context(const char *authority_file, SSL_CTX **out, struct err *err)
{
    SSL_CTX *context = new_context(TLS_client_method());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    bool loaded = authority_file ? SSL_CTX_load_verify_file(context, authority_file)
                                 : SSL_CTX_set_default_verify_paths(context);
    if (!loaded) {
        SSL_CTX_free(context);
        tls_failure("read certificates", err);
        return err_wrap(err, "%s", authority_file ? authority_file : "the system's store");
    }
    *out = context;
    return RC_OK;
}

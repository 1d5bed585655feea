#include "blob/service.h"

#include "xml/xml.h"

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    struct slice code = slice_from(http_status_word(status));
    buffer_text(&exchange->body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><Error>");
    xml_write_element(&exchange->body, "Code", code);
    xml_write_element(&exchange->body, "Message", slice_from(cause->text));
    buffer_text(&exchange->body, "</Error>");
    http_reply_status(exchange, status);
    http_reply_header(exchange, "x-ms-error-code", code);
    http_reply_end(exchange, "application/xml");
}

static void handle(struct http_exchange *exchange)
{
    struct err err;
    refuse(exchange, http_status_of(err_unsupported(&err, "Blob storage")), &err);
}

const struct http_service blob_service = {
    .max_body_size = 64 * KIB,
    .handle = handle,
    .refuse = refuse,
};

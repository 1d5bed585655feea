#include "http/message.h"
#include "support/check.h"
#include "support/dice.h"

enum {
    MAX_BODY_SIZE = 20
};

static struct buffer transcript;

static void describe(const struct http_message *message, enum llhttp_type type)
{
    if (type == HTTP_REQUEST) {
        buffer_printf(&transcript, "%s %.*s ?%.*s ", llhttp_method_name(message->method),
                      SLICE_ARG(message->path), SLICE_ARG(message->query));
    } else {
        buffer_printf(&transcript, "%u ", message->status);
    }
    for (size_t i = 0; i < message->header_count; i++) {
        buffer_printf(&transcript, "%.*s=%.*s ", SLICE_ARG(message->headers[i].name),
                      SLICE_ARG(message->headers[i].value));
    }
    buffer_printf(&transcript, "(%.*s)%s; ", SLICE_ARG(message->body),
                  message->keep_alive ? "" : " last");
}

/* Feeds `first` bytes, then the rest in pieces, and tells of each message and of any failure. */
static struct slice read_messages(enum llhttp_type type, struct slice bytes, size_t first,
                                  size_t piece_size)
{
    struct http_parser parser;
    http_parser_init(&parser, type, MAX_BODY_SIZE);
    transcript.len = 0;
    bool reading = true;
    for (size_t size = first; bytes.len > 0 && reading; size = piece_size) {
        struct slice piece = slice_head(bytes, size);
        bytes = slice_after(bytes, size);
        while (piece.len > 0 && reading) {
            enum http_progress progress = http_parser_feed(&parser, &piece);
            if (progress == HTTP_FAILED) {
                buffer_printf(&transcript, "failed %u: %s", parser.error_status, parser.err.text);
                reading = false;
            } else if (progress == HTTP_MESSAGE_DONE) {
                describe(&parser.message, type);
                reading = parser.message.keep_alive;
                http_parser_reset(&parser);
            }
        }
    }
    http_parser_free(&parser);
    return buffer_slice(&transcript);
}

static void check_every_split(enum llhttp_type type, const char *text, const char *expected)
{
    struct slice bytes = slice_from(text);
    assert_slice_is(read_messages(type, bytes, 1, 1), expected);
    for (size_t first = 1; first <= bytes.len; first++) {
        assert_slice_is(read_messages(type, bytes, first, SIZE_MAX), expected);
    }
}

/* The first message fails with this status, however it is split. */
static void check_refused(struct slice bytes, const char *failure)
{
    size_t step = bytes.len < 200 ? 1 : bytes.len / 7;
    for (size_t size = 1; size <= bytes.len; size += step) {
        struct slice found = read_messages(HTTP_REQUEST, bytes, size, size);
        if (!slice_starts_with(found, slice_from(failure))) {
            fail_msg("%.*s\nin pieces of %zu gave: %.*s", SLICE_ARG(slice_head(bytes, 200)), size,
                     SLICE_ARG(slice_head(found, 200)));
        }
    }
}

static void pipelined_requests_are_read_however_they_are_split(void **state UNUSED)
{
    check_every_split(
        HTTP_REQUEST,
        "GET /a%20b?x=1?y HTTP/1.1\r\nHost:  h \t\r\nEmpty:\r\nBlank: \r\nX-Y:z\r\n\r\n"
        "POST /p HTTP/1.1\r\nContent-Length: 6\r\n\r\na\r\n bc"
        "\r\nPUT /e HTTP/1.1\r\nContent-Length: 0\r\n\r\n"
        "DELETE /d HTTP/1.1\r\nConnection: close\r\n\r\n",
        "GET /a%20b ?x=1?y host=h empty= blank= x-y=z (); "
        "POST /p ? content-length=6 (a\r\n bc); PUT /e ? content-length=0 (); "
        "DELETE /d ? connection=close () last; ");
}

static void chunks_are_joined_and_trailers_dropped(void **state UNUSED)
{
    check_every_split(HTTP_REQUEST,
                      "POST / HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n"
                      "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nAuthorization: late\r\n\r\n"
                      "GET /next HTTP/1.0\r\n\r\n",
                      "POST / ? transfer-encoding=Chunked (ab0123456789); GET /next ? () last; ");
}

static void responses_are_read_too(void **state UNUSED)
{
    check_every_split(HTTP_RESPONSE,
                      "HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\n{}"
                      "HTTP/1.1 204 No Content\r\nETag: \"e\"\r\n\r\n",
                      "201 content-length=2 ({}); 204 etag=\"e\" (); ");
}

static void headers_and_parameters_are_found_by_name(void **state UNUSED)
{
    struct http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST, 0);
    assert_false(http_parser_has_begun(&parser));
    struct slice bytes = SLICE("GET /?%zz=0&%24top=1%30&flag&$top=2 HTTP/1.1\r\nA: 1\r\n\r\n");
    assert_int_equal(http_parser_feed(&parser, &bytes), HTTP_MESSAGE_DONE);
    assert_true(http_parser_has_begun(&parser));
    assert_slice_is(http_header(&parser.message, "a"), "1");
    assert_slice_equal(http_header(&parser.message, "b"), SLICE_NONE);
    assert_slice_is(http_query_parameter(&parser.message, "$top"), "1%30");
    assert_slice_is(http_query_parameter(&parser.message, "flag"), "");
    assert_slice_equal(http_query_parameter(&parser.message, "top"), SLICE_NONE);
    http_parser_free(&parser);
}

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

static void what_a_proxy_might_read_differently_is_refused(void **state UNUSED)
{
    static const char *const bad[] = {
        POST "A: 1\r\n folded\r\n\r\n",
        POST "A:\r\n\tfolded\r\n\r\n",
        POST " A: 1\r\n\r\n",
        POST "Content-Length : 1\r\n\r\nx",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx",
        POST "Content-Length: 1, 1\r\n\r\nx",
        POST "Content-Length: +1\r\n\r\nx",
        POST "Content-Length: 1 1\r\n\r\nx",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 18446744073709551617\r\n\r\nx",
        POST "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked, identity\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: x\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\nx",
        "POST / HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST "A: 1\nB: 2\r\n\r\n",
        POST "A: 1\rB: 2\r\n\r\n",
        POST "A:\rB: 2\r\n\r\n",
        POST "A:\nB: 2\r\n\r\n",
        POST "A: 1\r\n\n",
        POST "A: 1\r\n\rX",
        POST ": 1\r\n\r\n",
        POST "A: \1\r\n\r\n",
        "POST / HTTP/1.1\nA: 1\r\n\r\n",
        CHUNKED "1\r\nxy\r\n0\r\n\r\n",
        CHUNKED "1\nx\r\n0\r\n\r\n",
        CHUNKED "1;a\nx\r\n0\r\n\r\n",
        CHUNKED "-1\r\n",
        CHUNKED "10000000000000001\r\nx\r\n0\r\n\r\n",
        "GET /a b HTTP/1.1\r\n\r\n",
        "get / HTTP/1.1\r\n\r\n",
        "\x16\3\1",
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        check_refused(slice_from(bad[i]), "failed 400: malformed HTTP: ");
    }
    check_refused(SLICE("GET / HTTP/2.0\r\n\r\n"), "failed 505");
}

static void a_body_may_reach_its_limit_and_not_pass_it(void **state UNUSED)
{
    check_every_split(HTTP_REQUEST, POST "Content-Length: 20\r\n\r\n01234567890123456789",
                      "POST / ? content-length=20 (01234567890123456789); ");
    check_refused(SLICE(POST "Content-Length: 21\r\n\r\n"), "failed 413");
    check_refused(SLICE(CHUNKED "14\r\n01234567890123456789\r\n1\r\nx"), "failed 413");

    char *endless_trailer = mem_printf(CHUNKED "0\r\nA: %01100000d", 0);
    check_refused(slice_from(endless_trailer), "failed 413");
    free(endless_trailer);
}

static void a_head_may_reach_its_limits_and_not_pass_them(void **state UNUSED)
{
    for (int excess = 0; excess <= 1; excess++) {
        struct buffer many = {0};
        buffer_text(&many, POST);
        for (int i = 0; i < HTTP_MAX_HEADERS + excess; i++) {
            buffer_text(&many, "a:b\r\n");
        }
        buffer_text(&many, "\r\n");
        int padding = HTTP_MAX_HEAD_SIZE - (int)strlen("GET / HTTP/1.1\r\n\r\n") + excess;
        char *large = mem_printf("GET /%0*d HTTP/1.1\r\n\r\n", padding, 0);
        if (excess > 0) {
            check_refused(buffer_slice(&many), "failed 431: there are more than 100 headers");
            check_refused(slice_from(large), "failed 431: the address and headers are longer");
        } else {
            assert_contains(read_messages(HTTP_REQUEST, buffer_slice(&many), 9, 999), "a=b (); ");
            assert_contains(read_messages(HTTP_REQUEST, slice_from(large), 9, 999), "0 ? (); ");
        }
        buffer_free(&many);
        free(large);
    }
}

/* The cause of a failure may differ, since more faults are in sight at once. */
static struct slice without_cause(struct slice told)
{
    const char *failure = memmem(told.ptr, told.len, "failed ", strlen("failed "));
    return failure ? slice_head(told, (size_t)(failure - told.ptr) + strlen("failed ")) : told;
}

static void damaged_requests_mean_the_same_however_they_are_split(void **state UNUSED)
{
    static const char damage[] = "\r\n\r\n \t:;,0a\xff";
    struct dice dice = dice_new();
    for (int trial = 0; trial < 20000; trial++) {
        char text[] = POST "A: 1\r\nB:\r\nContent-Length: 3\r\n\r\nabc" CHUNKED
                           "2\r\nab\r\n0\r\nT: 1\r\n\r\nGET /?q HTTP/1.1\r\nC: 2\r\n\r\n";
        for (size_t left = 1 + dice_below(&dice, 2); left > 0; left--) {
            text[dice_below(&dice, sizeof text - 1)] = damage[dice_below(&dice, sizeof damage - 1)];
        }
        struct slice bytes = slice_from(text);
        char *whole = mem_string(without_cause(read_messages(HTTP_REQUEST, bytes, SIZE_MAX, 1)));
        size_t size = 1 + dice_below(&dice, 9);
        assert_slice_is(without_cause(read_messages(HTTP_REQUEST, bytes, size, size)), whole);
        free(whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelined_requests_are_read_however_they_are_split),
        cmocka_unit_test(chunks_are_joined_and_trailers_dropped),
        cmocka_unit_test(responses_are_read_too),
        cmocka_unit_test(headers_and_parameters_are_found_by_name),
        cmocka_unit_test(what_a_proxy_might_read_differently_is_refused),
        cmocka_unit_test(a_body_may_reach_its_limit_and_not_pass_it),
        cmocka_unit_test(a_head_may_reach_its_limits_and_not_pass_them),
        cmocka_unit_test(damaged_requests_mean_the_same_however_they_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* HybridRow batches, against bytes laid out from the .NET SDK's schemas. */
#include "cosmos/hybridrow.h"
#include "support/check.h"
#include "support/dice.h"

#include <endian.h>
#include <zlib.h>

#define SEGMENT "\x81\xf0\xd8\xff\x7f\x01\x0a\0\0\0"
#define RECORD "\x81\xf1\xd8\xff\x7f"
#define REQUEST "\x81\x70\x54\xe1\x7f"
#define RESULT "\x81\x71\x54\xe1\x7f"

/* The operation's type, and then the resource type of an item. */
#define READ "\x02\0\0\0\x02\0\0\0"
#define UPSERT "\x14\0\0\0\x02\0\0\0"

enum {
    MAX_ROWS = 3,
    MUTATIONS = 50000
};

static const struct slice read_row = SLICE_INIT(REQUEST "\x13" READ "\x01k");

/* Sparse columns are in the order that the SDK writes them, which is not the schema's. */
static const struct slice upsert_row = SLICE_INIT(REQUEST "\x57" UPSERT "\x03[7]\x01k\x02{}"
                                                          "\x03\x0c"
                                                          "\x14\x09\x03\"m\""
                                                          "\x14\x0a\x01*");

static struct arena arena;
static struct batch_request_row *rows;
static size_t count;

static struct slice stream_of(struct slice row, size_t copies)
{
    struct buffer stream = {0};
    buffer_append(&stream, SLICE(SEGMENT));
    uLong checksum = crc32_z(0, (const Bytef *)row.ptr, row.len);
    uint32_t frame[] = {htole32((uint32_t)row.len), htole32((uint32_t)checksum)};
    for (size_t i = 0; i < copies; i++) {
        buffer_append(&stream, SLICE(RECORD));
        buffer_append(&stream, slice_of(frame, sizeof frame));
        buffer_append(&stream, row);
    }
    struct slice result = arena_copy(&arena, buffer_slice(&stream));
    buffer_free(&stream);
    return result;
}

static enum rc read_stream(struct slice stream)
{
    return hybridrow_read_requests(stream, MAX_ROWS, &arena, &rows, &count, &test_err);
}

static enum rc read_one(struct slice row)
{
    return read_stream(stream_of(row, 1));
}

static void streams_are_told_from_json(void **state UNUSED)
{
    assert_true(hybridrow_is_stream(SLICE(SEGMENT)));
    assert_false(hybridrow_is_stream(SLICE("[{\"operationType\":\"Read\"}]")));
    assert_false(hybridrow_is_stream(SLICE("\x81")));
    assert_false(hybridrow_is_stream(SLICE_NONE));
}

static void every_column_is_read(void **state UNUSED)
{
    assert_ok(read_one(upsert_row));
    assert_int_equal(count, 1);
    assert_int_equal(rows->operation_type, BATCH_ROW_UPSERT);
    assert_slice_is(rows->partition_key, "[7]");
    assert_slice_is(rows->id, "k");
    assert_slice_is(rows->body, "{}");
    assert_slice_is(rows->if_match, "\"m\"");
    assert_slice_is(rows->if_none_match, "*");
    assert_true(rows->minimal_return);
    assert_null(rows->unsupported_field);
}

static void columns_that_were_not_sent_are_absent(void **state UNUSED)
{
    assert_ok(read_one(SLICE(REQUEST "\x13" READ "\0\x02\x0c")));
    assert_int_equal(rows->operation_type, BATCH_ROW_READ);
    assert_slice_is(rows->id, "");
    assert_null(rows->partition_key.ptr);
    assert_null(rows->body.ptr);
    assert_null(rows->if_match.ptr);
    assert_null(rows->if_none_match.ptr);
    assert_false(rows->minimal_return);
}

static void other_options_are_named(void **state UNUSED)
{
    static const struct {
        struct slice row;
        const char *name;
    } cases[] = {
        {SLICE_INIT(REQUEST "\x1b" READ "\x01\xff\x01k"), "effectivePartitionKey"},
        {SLICE_INIT(REQUEST "\x33" READ "\x01k\x01\xff"), "binaryId"},
        {SLICE_INIT(REQUEST "\x13" READ "\x01k\x07\x0b\x3c\0\0\0"), "timeToLiveInSeconds"},
        {SLICE_INIT(REQUEST "\x13" READ "\x01k\x14\x08\7Exclude"), "indexingDirective"},
        {SLICE_INIT(REQUEST "\x13" READ "\x01k\x14\x08\7Default"), NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(read_one(cases[i].row));
        assert_slice_is(rows->id, "k");
        assert_slice_is(slice_from(rows->unsupported_field), cases[i].name);
    }
}

static void the_number_of_operations_is_bounded(void **state UNUSED)
{
    assert_ok(read_stream(stream_of(read_row, MAX_ROWS)));
    assert_int_equal(count, MAX_ROWS);
    assert_slice_is(rows[MAX_ROWS - 1].id, "k");
    assert_fails(read_stream(stream_of(read_row, MAX_ROWS + 1)), RC_INVALID, "at most 3");
}

static void damage_is_refused(void **state UNUSED)
{
    struct slice stream = stream_of(upsert_row, 1);
    for (size_t len = 0; len < stream.len; len++) {
        bool is_empty_batch = len == SLICE(SEGMENT).len;
        assert_int_equal(read_stream(slice_head(stream, len)), is_empty_batch ? RC_OK : RC_INVALID);
    }
    ((char *)stream.ptr)[stream.len - 1] ^= 1;
    assert_fails(read_stream(stream), RC_INVALID, "operation 1: the record does not match");

    assert_fails(read_one(SLICE(RESULT "\x03" READ)), RC_INVALID, "no batch operation");
    assert_fails(read_one(SLICE(REQUEST "\x02" READ)), RC_INVALID, "no operation on an item");
    assert_fails(read_one(SLICE(REQUEST "\x13" READ "\x02k")), RC_INVALID, "cut short");
    assert_fails(read_one(SLICE(REQUEST "\x13" READ "\x01\xff")), RC_INVALID, "not UTF-8");
    assert_fails(read_one(SLICE(REQUEST "\x03" READ "\x03\x09")), RC_INVALID, "column 9 of type 3");
}

static void results_have_the_expected_bytes(void **state UNUSED)
{
    struct batch_result_row created = {
        .status = 201, .etag = SLICE("\"e\""), .body = SLICE("{}"), .request_charge = 5.5};
    struct batch_result_row throttled = {.status = 429, .substatus = 3200, .retry_after_ms = 300};
    struct buffer out = {0};
    hybridrow_write_start(&out);
    assert_slice_equal(buffer_slice(&out), SLICE(SEGMENT));

    size_t start = out.len;
    hybridrow_write_result(&out, &created);
    assert_slice_equal(slice_after(buffer_slice(&out), start),
                       SLICE(RECORD "\x1f\x00\x00\x00\xb4\xda\xa7\x09" RESULT
                                    "\x0f\xc9\0\0\0\0\0\0\0"
                                    "\x03\"e\"\x02{}"
                                    "\x10\x06\0\0\0\0\0\0\x16\x40"));

    start = out.len;
    hybridrow_write_result(&out, &throttled);
    assert_slice_equal(slice_after(buffer_slice(&out), start),
                       SLICE(RECORD "\x1e\x00\x00\x00\xad\xd4\xc1\x11" RESULT
                                    "\x03\xad\x01\0\0\x80\x0c\0\0"
                                    "\x0b\x05\x2c\x01\0\0"
                                    "\x10\x06\0\0\0\0\0\0\0\0"));
    buffer_free(&out);
}

static struct slice mutated(struct dice *dice, struct slice original)
{
    char *bytes = (char *)arena_copy(&arena, original).ptr;
    for (size_t changes = 1 + dice_below(dice, 3); changes > 0; changes--) {
        bytes[dice_below(dice, original.len)] = (char)dice_roll(dice);
    }
    return slice_of(bytes, dice_one_in(dice, 4) ? dice_below(dice, original.len) : original.len);
}

static void assert_within(struct slice part, struct slice whole)
{
    assert_true(!part.ptr || (part.ptr >= whole.ptr && part.len <= whole.len &&
                              part.ptr + part.len <= whole.ptr + whole.len));
}

static void mutated_input_is_read_within_its_bounds(void **state UNUSED)
{
    struct dice dice = dice_new();
    size_t accepted = 0;
    for (size_t i = 0; i < MUTATIONS; i++) {
        /* A row that is changed before it is framed gets past the checksum. */
        struct slice stream = dice_one_in(&dice, 4) ? mutated(&dice, stream_of(upsert_row, 2))
                                                    : stream_of(mutated(&dice, upsert_row), 2);
        /* An allocation of the exact size lets AddressSanitizer see a read past the end. */
        char *exact = memcpy(mem_alloc(stream.len), stream.ptr, stream.len);
        stream.ptr = exact;
        enum rc rc = read_stream(stream);
        assert_true(rc == RC_OK || rc == RC_INVALID);
        for (size_t r = 0; rc == RC_OK && r < count; r++) {
            assert_within(rows[r].partition_key, stream);
            assert_within(rows[r].id, stream);
            assert_within(rows[r].body, stream);
            assert_within(rows[r].if_match, stream);
            assert_within(rows[r].if_none_match, stream);
        }
        accepted += rc == RC_OK;
        free(exact);
        arena_reset(&arena, MIB);
    }
    assert_in_range(accepted, MUTATIONS / 100, MUTATIONS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_are_told_from_json),
        cmocka_unit_test(every_column_is_read),
        cmocka_unit_test(columns_that_were_not_sent_are_absent),
        cmocka_unit_test(other_options_are_named),
        cmocka_unit_test(the_number_of_operations_is_bounded),
        cmocka_unit_test(damage_is_refused),
        cmocka_unit_test(results_have_the_expected_bytes),
        cmocka_unit_test(mutated_input_is_read_within_its_bounds),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}

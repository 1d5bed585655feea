/* Cutting input into records, wherever reads happen to end and whatever the bytes are. */
#include "cli/records.h"
#include "support/check.h"
#include "support/dice.h"

#include <sys/mman.h>
#include <unistd.h>

static struct record_reader reader_of(struct slice contents)
{
    int fd = memfd_create("records", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, contents.ptr, contents.len, 0), contents.len);
    return (struct record_reader){.fd = fd};
}

static void close_reader(struct record_reader *reader)
{
    close(reader->fd);
    record_reader_free(reader);
}

static void records_and_line_ends_may_straddle_reads(void **state UNUSED)
{
    enum {
        RECORDS = 70000 /* With an odd length, enough for a read to end at each of their bytes. */
    };
    struct slice text = SLICE("{\"a\":\r\n[\"\\\"}\"]}");
    struct buffer contents = {0};
    buffer_byte(&contents, '[');
    for (size_t i = 0; i < RECORDS; i++) {
        buffer_text(&contents, "\xEF\xBB\xBF");
        buffer_append(&contents, text);
        buffer_text(&contents, ",\r\n");
    }
    buffer_byte(&contents, ']');

    struct record_reader reader = reader_of(buffer_slice(&contents));
    struct record record;
    for (size_t i = 0; i < RECORDS; i++) {
        assert_ok(record_read(&reader, &record, &test_err));
        assert_slice_equal(record.text, text);
        assert_int_equal(record.first_line, 2 * i + 1);
        assert_int_equal(record.last_line, 2 * i + 2);
    }
    assert_ok(record_read(&reader, &record, &test_err));
    assert_null(record.text.ptr);
    assert_true(reader.window.capacity < contents.len / 4);
    close_reader(&reader);
    buffer_free(&contents);
}

static size_t count_of(struct slice text, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        count += text.ptr[i] == wanted;
    }
    return count;
}

static void no_data_is_dropped_from_random_input(void **state UNUSED)
{
    static const char alphabet[] = "{{}}[]\"\\,: \n\rxx\xEF";
    struct dice dice = dice_new();
    for (size_t round = 0; round < 5000; round++) {
        char bytes[64];
        for (size_t i = 0; i < sizeof bytes; i++) {
            bytes[i] = alphabet[dice_below(&dice, sizeof alphabet - 1)];
        }
        struct slice contents = slice_of(bytes, dice_below(&dice, sizeof bytes));
        struct record_reader reader = reader_of(contents);
        struct record record;
        size_t letters = 0;
        while (record_read(&reader, &record, &test_err) == RC_OK && record.text.ptr) {
            assert_int_not_equal(record.text.len, 0);
            letters += count_of(record.text, 'x');
        }
        assert_int_equal(letters, count_of(contents, 'x'));
        close_reader(&reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_and_line_ends_may_straddle_reads),
        cmocka_unit_test(no_data_is_dropped_from_random_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The stored form of an entity's settings. */
#include "broker/settings.h"

#include "support/check.h"

static void a_record_without_the_hubs_numbers_gets_their_defaults(void **state UNUSED)
{
    struct entity_settings stored = entity_settings_default(ENTITY_QUEUE);
    struct buffer numbers = {0};
    struct buffer record = {0};
    stored.max_deliveries = 3;
    stored.metadata = SLICE("kept");
    put_varint(&numbers, stored.partition_count);
    put_varint(&numbers, stored.retention_ms);
    put_varint(&numbers, stored.retention_megabytes);
    entity_settings_put(&record, &stored);

    struct entity_settings taken;
    struct reader reader = {slice_head(buffer_slice(&record), record.len - numbers.len)};
    entity_settings_take(&reader, &taken);
    assert_false(reader.failed);
    assert_int_equal(taken.max_deliveries, stored.max_deliveries);
    assert_true(slice_equal(taken.metadata, stored.metadata));
    assert_null(entity_settings_fixed_change(&stored, &taken));
    assert_ok(entity_settings_check(&taken, &test_err));
    buffer_free(&numbers);
    buffer_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_without_the_hubs_numbers_gets_their_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

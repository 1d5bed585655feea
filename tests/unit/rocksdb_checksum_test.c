#include "store/rocksdb_checksum.h"
#include "support/check.h"

/* The check value of CRC-32C, by which catalogues of checksums tell them apart. */
static const char DIGITS[] = "123456789";
static const uint32_t CHECK_VALUE = 0xE3069283;

static void it_is_crc32c_however_the_bytes_are_split(UNUSED void **state)
{
    size_t len = strlen(DIGITS);
    for (size_t split = 0; split <= len; split++) {
        uint32_t first = rocksdb_checksum_extend(0, DIGITS, split);
        assert_int_equal(rocksdb_checksum_extend(first, DIGITS + split, len - split), CHECK_VALUE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_crc32c_however_the_bytes_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

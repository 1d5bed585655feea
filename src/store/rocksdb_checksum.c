#include "store/rocksdb_checksum.h"

#include "base/memory.h"

#include <isa-l/crc.h>
#include <limits.h>

uint32_t rocksdb_checksum_extend(uint32_t crc, const char *bytes, size_t len)
{
    /* ISA-L leaves the inversions to its caller, and counts in an int. */
    uint32_t state = ~crc;
    for (size_t done = 0; done < len; done += INT_MAX) {
        state =
            crc32_iscsi((unsigned char *)bytes + done, (int)min_u64(len - done, INT_MAX), state);
    }
    return ~state;
}

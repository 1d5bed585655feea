/* rocksdb_checksum.h: the CRC32C of RocksDB's write-ahead log. Debian builds RocksDB without the
 * processor's instruction for it, which would cost a third of the rate of large writes. The linker
 * therefore sends RocksDB's calls here; see cmake/rocksdb.cmake. The result is the same. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The checksum of the bytes that gave `crc`, followed by these. Any thread may call it. */
uint32_t rocksdb_checksum_extend(uint32_t crc, const char *bytes, size_t len);

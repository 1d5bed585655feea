# RocksDB is linked statically. Its calls to itself are then direct, every command starts a third
# sooner, and its checksum can be replaced: see src/store/rocksdb_checksum.h.
find_library(ROCKSDB_ARCHIVE librocksdb.a REQUIRED)
find_library(BZIP2 bz2 REQUIRED)
pkg_check_modules(ROCKSDB_NEEDS REQUIRED IMPORTED_TARGET libisal liblz4 libzstd snappy zlib)

set(CRC32C_EXTEND _ZN7rocksdb6crc32c6ExtendEjPKcm)
add_library(rocksdb INTERFACE)
target_link_libraries(rocksdb INTERFACE ${ROCKSDB_ARCHIVE} ${BZIP2} PkgConfig::ROCKSDB_NEEDS)
target_link_options(rocksdb INTERFACE
    LINKER:--wrap=${CRC32C_EXTEND},--defsym=__wrap_${CRC32C_EXTEND}=rocksdb_checksum_extend)

/* A block is its stored and its plain size (4 bytes each), whether it is the summary (1), the
 * payload and the tag. The file ends with the summary's offset (8). */
#include "backup/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t MAX_BLOCK_SIZE = 256 * MIB;
static const size_t WRITE_BACK_BYTES = 8 * MIB;

enum {
    PLAIN_SIZE_AT = sizeof(uint32_t),
    IS_SUMMARY_AT = 2 * sizeof(uint32_t),
    HEAD_SIZE = IS_SUMMARY_AT + 1,
    TRAILER_SIZE = sizeof(uint64_t),
    COMPRESSION_LEVEL = 1
};

static enum rc write_bytes(struct backup_writer *writer, struct slice bytes, struct err *err)
{
    if (fwrite(bytes.ptr, 1, bytes.len, writer->stream) != bytes.len) {
        return err_system(err, "write %s", writer->path);
    }
    /* Only a hint: the disk then works meanwhile, and the last sync holds up nobody else's. */
    if ((writer->size + bytes.len) / WRITE_BACK_BYTES > writer->size / WRITE_BACK_BYTES) {
        sync_file_range(fileno(writer->stream), 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    writer->size += bytes.len;
    return RC_OK;
}

enum rc backup_writer_open(struct backup_writer *writer, const char *path, struct slice secret,
                           struct err *err)
{
    char header[SEAL_HEADER_SIZE];
    *writer = (struct backup_writer){path, .compressor = mem_require(ZSTD_createCCtx())};
    seal_create(&writer->seal, secret, header);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return err_system(err, "create %s", path);
    }
    writer->stream = mem_require(fdopen(fd, "w"));
    return write_bytes(writer, slice_of(header, sizeof header), err);
}

static enum rc write_block(struct backup_writer *writer, struct slice plain, bool is_summary,
                           struct err *err)
{
    size_t room = ZSTD_compressBound(plain.len);
    if (room > MAX_BLOCK_SIZE) {
        return err_set(err, RC_TOO_BIG, "a page for %s has %zu bytes", writer->path, plain.len);
    }
    char *head = buffer_reserve(&writer->block, HEAD_SIZE + room + SEAL_TAG_SIZE);
    size_t stored = ZSTD_compressCCtx(writer->compressor, head + HEAD_SIZE, room, plain.ptr,
                                      plain.len, COMPRESSION_LEVEL);
    if (ZSTD_isError(stored)) {
        return err_set(err, RC_UNAVAILABLE, "compress for %s: %s", writer->path,
                       ZSTD_getErrorName(stored));
    }
    binary_store(head, stored, sizeof(uint32_t));
    binary_store(head + PLAIN_SIZE_AT, plain.len, sizeof(uint32_t));
    head[IS_SUMMARY_AT] = (char)is_summary;
    seal_block(&writer->seal, (struct sealed_block){writer->size, slice_of(head, HEAD_SIZE),
                                                    head + HEAD_SIZE, stored});
    return write_bytes(writer, slice_of(head, HEAD_SIZE + stored + SEAL_TAG_SIZE), err);
}

enum rc backup_writer_add(struct backup_writer *writer, struct slice page, struct err *err)
{
    return write_block(writer, page, false, err);
}

enum rc backup_writer_finish(struct backup_writer *writer, const struct backup_summary *summary,
                             struct err *err)
{
    char trailer[TRAILER_SIZE];
    struct buffer plain = {0};
    binary_store(trailer, writer->size, sizeof trailer);
    summary_put(&plain, summary);
    enum rc rc = write_block(writer, buffer_slice(&plain), true, err);
    buffer_free(&plain);
    TRY(rc);
    TRY(write_bytes(writer, slice_of(trailer, sizeof trailer), err));
    if (fflush(writer->stream) != 0 || fsync(fileno(writer->stream)) != 0) {
        return err_system(err, "write %s", writer->path);
    }
    return RC_OK;
}

void backup_writer_close(struct backup_writer *writer)
{
    if (writer->stream) {
        fclose(writer->stream);
    }
    seal_free(&writer->seal);
    ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->block);
}

static enum rc refuse_end(struct err *err)
{
    return err_set(err, RC_CORRUPT, "it is truncated, or its end is damaged");
}

static enum rc refuse_block(uint64_t offset, struct err *err)
{
    return err_set(err, RC_CORRUPT, "the block at byte %" PRIu64 " has been altered", offset);
}

static enum rc read_at(const struct backup_reader *reader, uint64_t offset, char *out, size_t len,
                       struct err *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = pread(reader->fd, out + done, len - done, (off_t)(offset + done));
        if (got <= 0) {
            return got < 0 ? err_system(err, "read") : refuse_end(err);
        }
        done += (size_t)got;
    }
    return RC_OK;
}

/* Leaves the block, which must end by `limit`, unsealed and without its tag. */
static enum rc read_block(struct backup_reader *reader, uint64_t limit, bool is_summary,
                          struct err *err)
{
    char head[HEAD_SIZE];
    TRY(read_at(reader, reader->offset, head, sizeof head, err));
    size_t stored = binary_load(head, sizeof(uint32_t));
    size_t size = HEAD_SIZE + stored + SEAL_TAG_SIZE;
    if (stored > MAX_BLOCK_SIZE || size > limit - reader->offset ||
        head[IS_SUMMARY_AT] != (char)is_summary) {
        return refuse_block(reader->offset, err);
    }
    reader->block.len = 0;
    char *block = buffer_reserve(&reader->block, size);
    TRY(read_at(reader, reader->offset, block, size, err));
    if (!unseal_block(&reader->seal,
                      (struct sealed_block){reader->offset, slice_of(block, HEAD_SIZE),
                                            block + HEAD_SIZE, stored})) {
        return refuse_block(reader->offset, err);
    }
    reader->block.len = HEAD_SIZE + stored;
    reader->offset += size;
    return RC_OK;
}

static enum rc decompress(struct backup_reader *reader, struct err *err)
{
    struct slice block = buffer_slice(&reader->block);
    size_t size = binary_load(block.ptr + PLAIN_SIZE_AT, sizeof(uint32_t));
    reader->page.len = 0;
    if (size > MAX_BLOCK_SIZE ||
        ZSTD_decompressDCtx(reader->decompressor, buffer_reserve(&reader->page, size), size,
                            block.ptr + HEAD_SIZE, block.len - HEAD_SIZE) != size) {
        return err_set(err, RC_CORRUPT, "a block does not decompress");
    }
    reader->page.len = size;
    return RC_OK;
}

static enum rc read_ends(struct backup_reader *reader, struct slice secret, struct err *err)
{
    char header[SEAL_HEADER_SIZE];
    char trailer[TRAILER_SIZE];
    struct stat status;
    reader->fd = open(reader->path, O_RDONLY | O_CLOEXEC);
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0) {
        return err_system(err, "open");
    }
    TRY(read_at(reader, 0, header, sizeof header, err));
    TRY(seal_open(&reader->seal, secret, header, err));
    uint64_t end = (uint64_t)status.st_size - TRAILER_SIZE;
    TRY(read_at(reader, end, trailer, sizeof trailer, err));
    reader->summary_offset = binary_load(trailer, sizeof trailer);
    reader->offset = reader->summary_offset;
    if (reader->offset < SEAL_HEADER_SIZE || reader->offset >= end ||
        read_block(reader, end, true, err) == RC_CORRUPT || reader->offset != end) {
        return refuse_end(err);
    }
    reader->offset = SEAL_HEADER_SIZE;
    TRY(decompress(reader, err));
    return summary_take(buffer_slice(&reader->page), &reader->arena, &reader->summary, err);
}

static enum rc name_file(const struct backup_reader *reader, enum rc rc, struct err *err)
{
    return rc == RC_OK ? RC_OK : err_wrap(err, "%s", reader->path);
}

enum rc backup_reader_open(struct backup_reader *reader, const char *path, struct slice secret,
                           struct err *err)
{
    *reader = (struct backup_reader){path, .decompressor = mem_require(ZSTD_createDCtx())};
    return name_file(reader, read_ends(reader, secret, err), err);
}

static enum rc read_page(struct backup_reader *reader, struct err *err)
{
    uint64_t start = reader->offset;
    TRY(name_file(reader, read_block(reader, reader->summary_offset, false, err), err));
    return reader->meter ? reader->meter->count(reader->meter, reader->offset - start, err) : RC_OK;
}

enum rc backup_reader_check(struct backup_reader *reader, struct err *err)
{
    while (reader->offset < reader->summary_offset) {
        TRY(read_page(reader, err));
    }
    return RC_OK;
}

enum rc backup_reader_next(struct backup_reader *reader, const struct backup_record **out,
                           struct err *err)
{
    *out = NULL;
    while (!page_take(&reader->records)) {
        if (reader->records.page.failed) {
            return err_set(err, RC_CORRUPT, "%s: a page is malformed", reader->path);
        }
        if (reader->offset == reader->summary_offset) {
            return RC_OK;
        }
        TRY(read_page(reader, err));
        TRY(name_file(reader, decompress(reader, err), err));
        page_open(&reader->records, buffer_slice(&reader->page));
    }
    *out = &reader->records.record;
    return RC_OK;
}

void backup_reader_close(struct backup_reader *reader)
{
    if (reader->fd >= 0) {
        close(reader->fd);
    }
    seal_free(&reader->seal);
    ZSTD_freeDCtx(reader->decompressor);
    arena_free(&reader->arena);
    buffer_free(&reader->block);
    buffer_free(&reader->page);
}

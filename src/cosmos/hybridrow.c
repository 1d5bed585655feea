/* hybridrow.c: reads batch operations and writes their results.
 *
 * A stream is a segment row and then, for each operation or result, a record row (length and
 * CRC-32) followed by the row that it describes. Integers are little-endian. A row holds:
 *   the version and its schema's id;
 *   a presence bit for each fixed and variable column that may be null, lowest bit first;
 *   every fixed column, present or not;
 *   the variable columns that are present, each after its length as a varint;
 *   sparse columns in any order, each as a type code, a token and a value.
 * A column's token is its place in the schema, counted from 1. */
#include "cosmos/hybridrow.h"

#include "base/binary.h"

#include <zlib.h>

enum {
    ROW_VERSION = 0x81,
    ROW_HEADER_SIZE = 1 + sizeof(uint32_t),
    SEGMENT_MIN_SIZE = ROW_HEADER_SIZE + 1 + sizeof(uint32_t),
    SEGMENT_HAS_LENGTH = 1,
    RESOURCE_TYPE_DOCUMENT = 2,
};

enum schema {
    SCHEMA_SEGMENT = 2147473648,
    SCHEMA_RECORD = 2147473649,
    SCHEMA_REQUEST = 2145473648,
    SCHEMA_RESULT = 2145473649,
};

enum type_code {
    TYPE_FALSE = 2,
    TYPE_TRUE = 3,
    TYPE_INT32 = 7,
    TYPE_UINT32 = 11,
    TYPE_FLOAT64 = 16,
    TYPE_UTF8 = 20,
};

enum request_column {
    REQUEST_OPERATION_TYPE = 1, /* Fixed. */
    REQUEST_RESOURCE_TYPE,
    REQUEST_PARTITION_KEY, /* Variable. */
    REQUEST_EFFECTIVE_PARTITION_KEY,
    REQUEST_ID,
    REQUEST_BINARY_ID,
    REQUEST_BODY,
    REQUEST_INDEXING_DIRECTIVE, /* Sparse. */
    REQUEST_IF_MATCH,
    REQUEST_IF_NONE_MATCH,
    REQUEST_TIME_TO_LIVE,
    REQUEST_MINIMAL_RETURN,
};

enum result_column {
    RESULT_STATUS = 1, /* Fixed. */
    RESULT_SUBSTATUS,
    RESULT_ETAG, /* Variable. */
    RESULT_BODY,
    RESULT_RETRY_AFTER, /* Sparse. */
    RESULT_REQUEST_CHARGE,
};

static unsigned presence_bit(unsigned column)
{
    return 1U << (column - 1);
}

static uint32_t checksum(struct slice bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.ptr, bytes.len);
}

static uint32_t take_u32(struct reader *reader)
{
    return __builtin_bswap32((uint32_t)take_fixed(reader, sizeof(uint32_t)));
}

static void store_u32(char *out, uint32_t value)
{
    binary_store(out, __builtin_bswap32(value), sizeof value);
}

static void put_u32(struct buffer *out, uint32_t value)
{
    put_fixed(out, __builtin_bswap32(value), sizeof value);
}

static void put_double(struct buffer *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_fixed(out, __builtin_bswap64(bits), sizeof bits);
}

static bool take_header(struct reader *reader, enum schema schema)
{
    return take_fixed(reader, 1) == ROW_VERSION && take_u32(reader) == schema;
}

static void put_header(struct buffer *out, enum schema schema)
{
    buffer_byte(out, ROW_VERSION);
    put_u32(out, schema);
}

bool hybridrow_is_stream(struct slice body)
{
    struct reader reader = {.rest = body};
    return take_header(&reader, SCHEMA_SEGMENT);
}

/* A segment may carry a comment and schemas, neither of which matters to a batch. */
static bool skip_segment(struct reader *stream)
{
    if (!take_header(stream, SCHEMA_SEGMENT) || take_fixed(stream, 1) != SEGMENT_HAS_LENGTH) {
        return false;
    }
    uint32_t size = take_u32(stream);
    if (size < SEGMENT_MIN_SIZE) {
        return false;
    }
    take_bytes(stream, size - SEGMENT_MIN_SIZE);
    return !stream->failed;
}

static enum rc take_record(struct reader *stream, struct slice *row, struct err *err)
{
    if (!take_header(stream, SCHEMA_RECORD)) {
        return err_set(err, RC_INVALID, "expected a record");
    }
    uint32_t size = take_u32(stream);
    uint32_t expected_checksum = take_u32(stream);
    *row = take_bytes(stream, size);
    if (stream->failed) {
        return err_set(err, RC_INVALID, "the record is cut short");
    }
    if (checksum(*row) != expected_checksum) {
        return err_set(err, RC_INVALID, "the record does not match its checksum");
    }
    return RC_OK;
}

static struct slice take_variable(struct reader *reader, uint64_t present, unsigned column)
{
    return present & presence_bit(column) ? take_sized(reader) : SLICE_NONE;
}

static enum rc take_sparse(struct reader *reader, struct batch_request_row *row, struct err *err)
{
    uint64_t type = take_fixed(reader, 1);
    uint64_t column = take_varint(reader);
    if (column == REQUEST_IF_MATCH && type == TYPE_UTF8) {
        row->if_match = take_sized(reader);
    } else if (column == REQUEST_IF_NONE_MATCH && type == TYPE_UTF8) {
        row->if_none_match = take_sized(reader);
    } else if (column == REQUEST_MINIMAL_RETURN && (type == TYPE_FALSE || type == TYPE_TRUE)) {
        row->minimal_return = type == TYPE_TRUE;
    } else if (column == REQUEST_INDEXING_DIRECTIVE && type == TYPE_UTF8) {
        if (!slice_is(take_sized(reader), "Default")) {
            row->unsupported_field = "indexingDirective";
        }
    } else if (column == REQUEST_TIME_TO_LIVE && type == TYPE_INT32) {
        take_u32(reader);
        row->unsupported_field = "timeToLiveInSeconds";
    } else if (!reader->failed) {
        return err_set(err, RC_INVALID, "the batch schema has no sparse column %llu of type %u",
                       (unsigned long long)column, (unsigned)type);
    }
    return RC_OK;
}

static enum rc check_text(const struct batch_request_row *row, struct err *err)
{
    const struct slice texts[] = {row->partition_key, row->id, row->if_match, row->if_none_match};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!slice_is_utf8(texts[i])) {
            return err_set(err, RC_INVALID, "a text column is not UTF-8");
        }
    }
    return RC_OK;
}

static enum rc take_request(struct reader *stream, struct batch_request_row *row, struct err *err)
{
    struct reader reader = {0};
    TRY(take_record(stream, &reader.rest, err));
    if (!take_header(&reader, SCHEMA_REQUEST)) {
        return err_set(err, RC_INVALID, "the record holds no batch operation");
    }
    uint64_t present = take_fixed(&reader, 1);
    *row = (struct batch_request_row){.operation_type = (int32_t)take_u32(&reader)};
    uint32_t resource_type = take_u32(&reader);
    if (!(present & presence_bit(REQUEST_OPERATION_TYPE)) ||
        !(present & presence_bit(REQUEST_RESOURCE_TYPE)) ||
        resource_type != RESOURCE_TYPE_DOCUMENT) {
        return err_set(err, RC_INVALID, "the row names no operation on an item");
    }

    row->partition_key = take_variable(&reader, present, REQUEST_PARTITION_KEY);
    if (take_variable(&reader, present, REQUEST_EFFECTIVE_PARTITION_KEY).ptr) {
        row->unsupported_field = "effectivePartitionKey";
    }
    row->id = take_variable(&reader, present, REQUEST_ID);
    if (take_variable(&reader, present, REQUEST_BINARY_ID).ptr) {
        row->unsupported_field = "binaryId";
    }
    row->body = take_variable(&reader, present, REQUEST_BODY);

    while (!reader.failed && reader.rest.len > 0) {
        TRY(take_sparse(&reader, row, err));
    }
    return reader.failed ? err_set(err, RC_INVALID, "the row is cut short") : check_text(row, err);
}

enum rc hybridrow_read_requests(struct slice body, size_t max_count, struct arena *arena,
                                struct batch_request_row **rows, size_t *count, struct err *err)
{
    struct reader stream = {.rest = body};
    if (!skip_segment(&stream)) {
        return err_set(err, RC_INVALID, "invalid HybridRow: the batch must start with a segment");
    }
    *rows = arena_alloc(arena, max_count * sizeof **rows);
    for (*count = 0; stream.rest.len > 0; ++*count) {
        if (*count == max_count) {
            return err_set(err, RC_INVALID, "a batch may hold at most %zu operations", max_count);
        }
        if (take_request(&stream, &(*rows)[*count], err) != RC_OK) {
            return err_wrap(err, "invalid HybridRow in operation %zu", *count + 1);
        }
    }
    return RC_OK;
}

void hybridrow_write_start(struct buffer *out)
{
    put_header(out, SCHEMA_SEGMENT);
    buffer_byte(out, SEGMENT_HAS_LENGTH);
    put_u32(out, SEGMENT_MIN_SIZE);
}

static void put_sparse_name(struct buffer *out, enum type_code type, enum result_column column)
{
    buffer_byte(out, (uint8_t)type);
    put_varint(out, column);
}

static void put_result(struct buffer *out, const struct batch_result_row *row)
{
    unsigned present = presence_bit(RESULT_STATUS) | presence_bit(RESULT_SUBSTATUS);
    present |= row->etag.ptr ? presence_bit(RESULT_ETAG) : 0;
    present |= row->body.ptr ? presence_bit(RESULT_BODY) : 0;

    put_header(out, SCHEMA_RESULT);
    buffer_byte(out, (uint8_t)present);
    put_u32(out, row->status);
    put_u32(out, row->substatus);
    if (row->etag.ptr) {
        put_sized(out, row->etag);
    }
    if (row->body.ptr) {
        put_sized(out, row->body);
    }
    if (row->retry_after_ms > 0) {
        put_sparse_name(out, TYPE_UINT32, RESULT_RETRY_AFTER);
        put_u32(out, row->retry_after_ms);
    }
    put_sparse_name(out, TYPE_FLOAT64, RESULT_REQUEST_CHARGE);
    put_double(out, row->request_charge);
}

void hybridrow_write_result(struct buffer *out, const struct batch_result_row *row)
{
    /* The length and the checksum precede the row, and are filled in once it is written. */
    put_header(out, SCHEMA_RECORD);
    size_t size_offset = out->len;
    put_u32(out, 0);
    size_t checksum_offset = out->len;
    put_u32(out, 0);

    size_t row_offset = out->len;
    put_result(out, row);
    struct slice written = slice_after(buffer_slice(out), row_offset);
    store_u32(out->data + size_offset, (uint32_t)written.len);
    store_u32(out->data + checksum_offset, checksum(written));
}

/* reader.c: reads one partition of a hub, a little ahead of its caller. */
#include "library/messaging/gather.h"
#include "library/messaging/hub.h"
#include "message/encode.h"

#include <inttypes.h>

enum {
    MIN_CREDIT = 100,
    MAX_CREDIT = 5000
};

static const uint64_t SELECTOR_DESCRIPTOR = 0x468C00000004;

struct hf_reader {
    struct line line;
    bool is_exclusive;
    int64_t next_sequence; /* That which follows all that have arrived. */
    struct list arrived;
};

static void on_event(struct client_link *link, const struct amqp_incoming *incoming)
{
    struct hf_reader *reader = CONTAINER_OF(link, struct hf_reader, line.link);
    struct received *received = received_new(incoming);
    list_append(&reader->arrived, &received->in_arrived);
    if (received->message.sequence >= reader->next_sequence) {
        reader->next_sequence = received->message.sequence + 1;
    }
    if (!incoming->settled) {
        amqp_link_settle(link->amqp, incoming->id, AMQP_ACCEPTED, NULL);
    }
}

static void write_start(struct buffer *out, int64_t sequence)
{
    char *selector =
        mem_printf("amqp.annotation.%s > '%" PRId64 "'",
                   sequence == 0 ? ANNOTATION_OFFSET : ANNOTATION_SEQUENCE_NUMBER, sequence - 1);
    size_t map = amqp_open_map(out);
    amqp_put_symbol(out, SLICE(AMQP_SELECTOR_FILTER));
    buffer_byte(out, CODE_DESCRIBED);
    amqp_put_ulong(out, SELECTOR_DESCRIPTOR);
    amqp_put_string(out, slice_from(selector));
    amqp_close_map(out, map);
    free(selector);
}

static enum rc attach(struct line *line, uint64_t until_ms, struct err *err)
{
    (void)until_ms; /* A partition is never waited for. */
    const struct hf_reader *reader = CONTAINER_OF(line, struct hf_reader, line);
    if (line->link.amqp) {
        return line_attach(line, (struct amqp_link_request){0}, 0, err);
    }
    struct buffer filters = {0};
    struct buffer properties = {0};
    write_start(&filters, reader->next_sequence);
    size_t map = amqp_open_map(&properties);
    if (reader->is_exclusive) {
        amqp_put_symbol(&properties, SLICE(AZURE_OWNER_LEVEL));
        amqp_put_long(&properties, 0);
    }
    amqp_close_map(&properties, map);
    struct amqp_link_request request = {.filters = buffer_slice(&filters),
                                        .properties = buffer_slice(&properties)};
    enum rc rc = line_attach(line, request, 0, err);
    buffer_free(&filters);
    buffer_free(&properties);
    return rc;
}

static enum rc listen_for_a_spell(struct line *line, size_t max, uint64_t until_ms, struct err *err)
{
    /* Attaching again would take the partition back from the reader that has taken it. */
    if (!line->link.amqp && line->ending.code == RC_STOLEN) {
        *err = line->ending;
        return RC_STOLEN;
    }
    TRY(attach(line, until_ms, err));
    uint32_t window =
        (uint32_t)min_u64(max_u64(2 * min_u64(max, MAX_CREDIT), MIN_CREDIT), MAX_CREDIT);
    if (amqp_link_credit(line->link.amqp) <= window / 2) {
        amqp_link_grant(line->link.amqp, window);
    }
    enum rc rc = line_listen(line, until_ms, err);
    return rc == RC_TIMEOUT && line->link.amqp ? RC_OK : rc;
}

static struct gatherer gatherer_of(struct hf_reader *reader)
{
    return (struct gatherer){&reader->line, &reader->arrived, attach, listen_for_a_spell};
}

enum hf_code hf_reader_open(struct hf_namespace *space, const struct hf_reader_options *options,
                            struct hf_reader **out, struct hf_error *error)
{
    *out = NULL;
    int64_t first = options->first_sequence;
    if (!options->hub || first < 0 || (first > 0 && options->starts_at_end)) {
        return fail(error, HF_INVALID, "a reader needs a hub, and one start that is not negative");
    }
    /* As a number, the end stays where it is if the connection has to be made again. */
    if (options->starts_at_end) {
        TRY_HF(hub_next_sequence(space, options->hub, options->partition, &first, error));
    }
    char *address =
        mem_printf("%s/ConsumerGroups/%s/Partitions/%" PRIu32, options->hub,
                   options->consumer_group ? options->consumer_group : DEFAULT_CONSUMER_GROUP,
                   options->partition);
    struct hf_reader *reader = NEW(struct hf_reader);
    line_init(&reader->line, space, slice_from(address));
    free(address);
    reader->line.link.message = on_event;
    reader->is_exclusive = options->is_exclusive;
    reader->next_sequence = first;
    if (gather_begin(gatherer_of(reader), error) != HF_OK) {
        hf_reader_close(reader);
        return error->code;
    }
    *out = reader;
    return HF_OK;
}

enum hf_code hf_read_events(struct hf_reader *reader, struct hf_message **events, size_t max,
                            uint32_t wait_ms, size_t *count, struct hf_error *error)
{
    return gather(gatherer_of(reader), events, max, wait_ms, count, error);
}

void hf_reader_close(struct hf_reader *reader)
{
    if (reader) {
        line_free(&reader->line);
        received_free_all(&reader->arrived);
        free(reader);
    }
}

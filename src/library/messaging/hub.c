#include "library/messaging/hub.h"

#include "library/messaging/line.h"
#include "message/encode.h"

/* The partition is absent for the hub itself. The answer lasts until the line is freed. */
static enum hf_code ask(struct line *line, struct slice partition, struct amqp_value *answer,
                        struct hf_error *error)
{
    struct slice hub = slice_from(line->address);
    struct buffer token = {0};
    struct buffer body = {0};
    remote_namespace_write_token(&token, &line->space->remote, hub);
    amqp_put_null(&body);
    struct node_request request = {
        .address = SLICE("$management"),
        .purpose = "to describe the hub",
        .properties = {{"operation", SLICE("READ")},
                       {"name", hub},
                       {"security_token", buffer_slice(&token)},
                       {"type", partition.ptr ? SLICE("com.microsoft:partition")
                                              : SLICE("com.microsoft:eventhub")},
                       {partition.ptr ? "partition" : NULL, partition}},
        .body = buffer_slice(&body),
    };
    struct backoff backoff = backoff_start(line->space->transport.patience_ms);
    struct err cause;
    enum rc rc;
    do {
        rc = line_ask(line, &request, answer, &cause);
    } while (should_retry(rc, &backoff));
    buffer_free(&token);
    buffer_free(&body);
    return pass_on(rc, &cause, error);
}

static enum hf_code read_number(const struct amqp_value *answer, const char *name, int64_t least,
                                int64_t most, int64_t *out, struct hf_error *error)
{
    struct amqp_value value = amqp_lookup(answer, name);
    *out = (int64_t)value.number;
    if ((value.type != AMQP_SIGNED && value.type != AMQP_UNSIGNED) || *out < least || *out > most) {
        return fail(error, HF_UNAVAILABLE, "the hub's description lacks %s", name);
    }
    return HF_OK;
}

enum hf_code hub_describe(struct hf_namespace *space, const char *hub, struct hub_description *out,
                          struct hf_error *error)
{
    struct line line;
    struct amqp_value answer;
    line_init(&line, space, slice_from(hub));
    enum hf_code code = ask(&line, SLICE_NONE, &answer, error);
    int64_t count = 0;
    if (code == HF_OK) {
        code = read_number(&answer, "partition_count", 1, UINT16_MAX, &count, error);
    }
    if (code == HF_OK) {
        out->partition_count = (uint32_t)count;
        out->created_ms = amqp_lookup(&answer, "created_at").number;
    }
    line_free(&line);
    return code;
}

enum hf_code hub_next_sequence(struct hf_namespace *space, const char *hub, uint32_t partition,
                               int64_t *out, struct hf_error *error)
{
    struct line line;
    struct amqp_value answer;
    char digits[DECIMAL_MAX_SIZE];
    line_init(&line, space, slice_from(hub));
    enum hf_code code = ask(&line, decimal_of(partition, digits), &answer, error);
    int64_t last = 0;
    if (code == HF_OK) {
        code =
            read_number(&answer, "last_enqueued_sequence_number", -1, INT64_MAX - 1, &last, error);
    }
    if (code == HF_OK) {
        *out = last + 1;
    }
    line_free(&line);
    return code;
}

enum hf_code hf_partition_count(struct hf_namespace *space, const char *hub, uint32_t *out,
                                struct hf_error *error)
{
    struct hub_description description = {0};
    enum hf_code code = hub_describe(space, hub, &description, error);
    *out = description.partition_count;
    return code;
}

/* sasl.c: the exchange before AMQP proper (part 5, section 5.3). */
#include "amqp/state.h"

enum sasl_code {
    SASL_OK,
    SASL_AUTHENTICATION_FAILED
};

/* MSSBCBS is Microsoft's name for "anonymous now, and tokens through $cbs later". */
static const char *const mechanisms[] = {"MSSBCBS", "ANONYMOUS", "PLAIN"};

void sasl_start(struct amqp_connection *connection)
{
    if (!connection->config.is_server) {
        return;
    }
    struct frame frame = frame_open(connection, 0, AMQP_SASL_MECHANISMS);
    size_t array = amqp_open_array(frame.out, CODE_SYMBOL32);
    for (size_t i = 0; i < COUNT_OF(mechanisms); i++) {
        put_fixed(frame.out, strlen(mechanisms[i]), sizeof(uint32_t));
        buffer_text(frame.out, mechanisms[i]);
    }
    amqp_close_array(frame.out, array, COUNT_OF(mechanisms));
    frame_close(frame, 1, SLICE_NONE);
}

static bool credentials_pass(const struct amqp_config *config, const struct amqp_value *fields)
{
    struct slice mechanism = amqp_text(&fields[SASL_INIT_MECHANISM]);
    if (!slice_is(mechanism, "PLAIN")) {
        return slice_is(mechanism, "MSSBCBS") || slice_is(mechanism, "ANONYMOUS");
    }
    /* An identity to act as, a name and a password, with NULs between them. */
    struct slice password = fields[SASL_INIT_RESPONSE].bytes;
    slice_cut(&password, '\0');
    struct slice name = slice_cut(&password, '\0');
    return config->events->check_password(config->context, amqp_text(&fields[SASL_INIT_HOST]), name,
                                          password);
}

static void write_outcome(struct amqp_connection *connection, bool passed)
{
    struct frame frame = frame_open(connection, 0, AMQP_SASL_OUTCOME);
    amqp_put_ubyte(frame.out, passed ? SASL_OK : SASL_AUTHENTICATION_FAILED);
    frame_close(frame, SASL_OUTCOME_FIELDS, SLICE_NONE);
}

static void answer_mechanisms(struct amqp_connection *connection)
{
    struct frame frame = frame_open(connection, 0, AMQP_SASL_INIT);
    amqp_put_symbol(frame.out, SLICE("ANONYMOUS"));
    frame_close(frame, SASL_INIT_FIELDS, SLICE_NONE);
}

bool sasl_on_frame(struct amqp_connection *connection, const struct amqp_value *performative)
{
    bool is_server = connection->config.is_server;
    struct amqp_value fields[SASL_INIT_FIELDS];
    bool passed = amqp_fields(performative, fields, COUNT_OF(fields));
    if (!is_server && performative->descriptor == AMQP_SASL_MECHANISMS) {
        answer_mechanisms(connection);
        return true;
    }
    if (is_server) {
        passed = passed && performative->descriptor == AMQP_SASL_INIT &&
                 credentials_pass(&connection->config, fields);
        write_outcome(connection, passed);
    } else {
        passed = passed && performative->descriptor == AMQP_SASL_OUTCOME &&
                 amqp_number_or(&fields[SASL_OUTCOME_CODE], SASL_AUTHENTICATION_FAILED) == SASL_OK;
    }
    if (passed) {
        connection->phase = AWAITING_AMQP_HEADER;
    } else {
        err_set(&connection->failure, RC_UNAUTHORIZED, "SASL authentication failed");
    }
    return passed;
}

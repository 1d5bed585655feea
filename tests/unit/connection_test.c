/* A connection whose loop is stepped by the test, which so decides the order of events. */
#include "net/loop.h"
#include "support/check.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_STEPS = 1000
};

/* More than a socket takes at once. One does not congest a connection, and two do. */
static const size_t PIECE_SIZE = 768 * KIB;

struct session {
    struct connection *connection;
    size_t writable_calls;
};

static void *open_session(struct connection *connection, void *service)
{
    struct session *session = service;
    session->connection = connection;
    return session;
}

static size_t discard(void *session, struct slice bytes)
{
    (void)session;
    return bytes.len;
}

static void count_writable(void *session)
{
    ((struct session *)session)->writable_calls++;
}

static void forget_connection(void *session)
{
    ((struct session *)session)->connection = NULL;
}

static const struct protocol protocol = {
    .open = open_session,
    .receive = discard,
    .writable = count_writable,
    .free = forget_connection,
};

/* Runs the loop until it has nothing left to do. A `reader` of -1 reads nothing meanwhile. */
static void settle(struct loop *loop, int reader)
{
    char bytes[BUFSIZ];
    for (size_t step = 0; step < MAX_STEPS; step++) {
        uv_run(&loop->uv, UV_RUN_NOWAIT);
        while (reader >= 0 && read(reader, bytes, sizeof bytes) > 0) {
        }
    }
}

static void add_piece(struct connection *connection)
{
    struct buffer *output = connection_output(connection);
    memset(buffer_reserve(output, PIECE_SIZE), 'x', PIECE_SIZE);
    output->len += PIECE_SIZE;
}

static void congestion_that_ends_before_the_next_send_still_wakes_the_session(void **state)
{
    (void)state;
    struct session session = {0};
    struct port port = {.http = {&protocol, &session}};
    struct network_shared shared = {0};
    struct loop loop;
    struct err err;
    int ends[2];
    assert_int_equal(loop_init(&loop, &shared, &err), RC_OK);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    int client = ends[1];
    connection_adopt(&loop, ends[0], &port, (struct client_address){.is_loopback = true});
    assert_int_equal(write(client, "?", 1), 1);
    settle(&loop, -1);

    add_piece(session.connection);
    connection_send(session.connection);
    settle(&loop, -1);
    assert_false(connection_is_congested(session.connection));

    /* The first piece's write ends before the connection has looked at the second. */
    add_piece(session.connection);
    assert_true(connection_is_congested(session.connection));
    settle(&loop, client);
    assert_int_equal(connection_unsent_bytes(session.connection), 0);
    assert_int_equal(session.writable_calls, 1);

    close(client);
    settle(&loop, -1);
    assert_null(session.connection);
    loop_destroy(&loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(congestion_that_ends_before_the_next_send_still_wakes_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

"""The AMQP layer, judged by an implementation that shares nothing with it or with the SDKs."""

import os
import random
import time
from unittest import TestCase

from proton import Delivery, Message
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import Container

from peer import PATIENCE_SECONDS, Peer

KIB = 1024
SMALLEST_FRAME = 512
SETTLING_SECONDS = 0.3


def random_bodies(count, size):
    generator = random.Random(count)
    return [generator.randbytes(size) for _ in range(count)]


def test_round_trip_with_sasl_plain():
    bodies = ["text", b"\x00\x53\x75binary", {"a": [1, 2.5, None]}]
    peer = Peer()
    peer.send(bodies)
    link = peer.receiver(credit=len(bodies))
    for number, body in enumerate(bodies, start=1):
        message, delivery = peer.receive(link)
        assert message.body == body
        assert message.annotations["x-opt-sequence-number"] == number
        assert peer.settle(delivery, Delivery.ACCEPTED) == Delivery.ACCEPTED


def test_wrong_password_is_refused():
    with TestCase().assertRaisesRegex(ConnectionError, "amqp:unauthorized-access"):
        Peer(password="wrong").sender()


def test_only_modified_counts_as_a_delivery():
    peer = Peer()
    peer.send(["a"])
    outcomes = [Delivery.RELEASED, Delivery.MODIFIED, Delivery.ACCEPTED]
    link = peer.receiver(credit=len(outcomes))
    counts = []
    for outcome in outcomes:
        message, delivery = peer.receive(link)
        counts.append(message.delivery_count)
        assert peer.settle(delivery, outcome) == outcome
    assert counts == [0, 0, 1]


def test_credit_is_obeyed_and_drained():
    peer = Peer()
    peer.send(range(3))
    link = peer.receiver(credit=2)
    assert peer.receive_bodies(link, 2) == [0, 1]
    peer.idle(SETTLING_SECONDS)
    assert link.queued == 0

    link.drain(10)
    assert peer.receive_bodies(link, 1) == [2]
    peer.wait_until(lambda: link.credit == 0)


def test_senders_get_more_credit():
    more_than_one_grant = 5000
    Peer().send(range(more_than_one_grant))


def test_smallest_frames():
    bodies = random_bodies(3, 200 * KIB)
    peer = Peer(max_frame_size=SMALLEST_FRAME)
    peer.send(bodies)
    assert peer.receive_bodies(peer.receiver(len(bodies)), len(bodies)) == bodies
    assert peer.transport.frames_input > sum(map(len, bodies)) / SMALLEST_FRAME


def test_session_window_smaller_than_a_message():
    window_frames = 2
    bodies = random_bodies(4, 20 * KIB)
    Peer().send(bodies)
    peer = Peer(max_frame_size=KIB, window_frames=window_frames)
    link = peer.receiver(len(bodies))
    peer.wait_until(lambda: link.current)
    peer.idle(SETTLING_SECONDS)
    assert peer.session.incoming_bytes <= window_frames * KIB
    assert peer.receive_bodies(link, len(bodies)) == bodies


def test_heartbeats_keep_an_idle_connection_open():
    idle_seconds = 1.5
    peer = Peer(idle_seconds=idle_seconds)
    peer.receiver(credit=1)
    frames_before = peer.transport.frames_input
    peer.idle(idle_seconds + SETTLING_SECONDS)
    assert peer.transport.frames_input > frames_before


def test_slow_reader_leaves_messages_for_others():
    # Several times what the system's socket buffers hold.
    bodies = random_bodies(200, 200 * KIB)
    Peer().send(bodies)
    slow = Peer()
    slow_link = slow.receiver(credit=len(bodies))
    time.sleep(SETTLING_SECONDS)

    half = len(bodies) // 2
    fast = Peer()
    received = fast.receive_bodies(fast.receiver(credit=half), half)
    received += slow.receive_bodies(slow_link, half)
    assert sorted(received) == sorted(bodies)


class Reply(MessagingHandler, TransactionHandler):
    """Completes one message of QUEUE and sends a reply elsewhere, in a transaction."""

    def __init__(self, destination, commits):
        super().__init__(prefetch=0, auto_accept=False)
        self.destination = destination
        self.commits = commits
        self.ending = None

    def on_start(self, event):
        self.timer = event.container.schedule(PATIENCE_SECONDS, self)
        self.connection = event.container.connect(
            "amqp://127.0.0.1:{AMQP_PORT}".format_map(os.environ),
            user=os.environ["KEY_NAME"],
            password=os.environ["KEY"],
            allowed_mechs="PLAIN",
            allow_insecure_mechs=True,
            reconnect=False,
        )
        self.sender = event.container.create_sender(self.connection, self.destination)
        self.receiver = event.container.create_receiver(self.connection, os.environ["QUEUE"])
        event.container.declare_transaction(self.connection, handler=self)

    def on_transaction_declared(self, event):
        self.transaction = event.transaction
        self.receiver.flow(1)

    def on_message(self, event):
        self.transaction.accept(event.delivery)
        self.transaction.send(self.sender, Message(body=f"re: {event.message.body}"))

    def on_settled(self, event):
        if event.link == self.sender:
            self.transaction.discharge(failed=not self.commits)

    def on_transaction_committed(self, event):
        self.end("committed")

    def on_transaction_aborted(self, event):
        self.end("aborted")

    def on_timer_task(self, event):
        self.end("gave up waiting")

    def end(self, ending):
        self.ending = ending
        self.timer.cancel()
        self.connection.close()

    def run(self):
        Container(self).run()
        return self.ending


def drain(address):
    """Returns the bodies and delivery counts of all that is available."""
    peer = Peer()
    link = peer.receiver(credit=0, address=address)
    link.drain(10)
    peer.wait_until(lambda: not link.draining())
    messages = [peer.receive(link)[0] for _ in range(link.queued)]
    return [(message.body, message.delivery_count) for message in messages]


def test_transaction_commits():
    replies = os.environ["OTHER_QUEUE"]
    Peer().send(["a", "b"])
    assert Reply(replies, commits=True).run() == "committed"
    assert drain(os.environ["QUEUE"]) == [("b", 0)]
    assert drain(replies) == [("re: a", 0)]


def test_transaction_aborts():
    replies = os.environ["OTHER_QUEUE"]
    Peer().send(["a"])
    assert Reply(replies, commits=False).run() == "aborted"
    # Proton releases the message, so it is back well before its lock would expire.
    peer = Peer()
    message, _ = peer.receive(peer.receiver(credit=1))
    assert (message.body, message.delivery_count) == ("a", 0)
    assert drain(replies) == []

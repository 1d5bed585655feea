"""The AMQP layer, judged by an implementation that shares nothing with it or with the SDKs."""

import random
import time
from unittest import TestCase

from proton import Delivery

from peer import Peer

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

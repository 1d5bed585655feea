"""Qpid Proton's protocol engine on a socket that moves only when a test says so."""

import os
import select
import socket
import time

from proton import Connection, Delivery, Endpoint, Message, Transport

PATIENCE_SECONDS = 30
POLL_SECONDS = 0.01


class Peer:
    """A connection with one session. Proton fails it if the server breaks a limit set here."""

    def __init__(self, password=None, max_frame_size=None, window_frames=None, idle_seconds=None):
        self.connection = Connection()
        self.connection.container = "test"
        self.connection.hostname = "localhost"
        self.connection.user = os.environ["KEY_NAME"]
        self.connection.password = password or os.environ["KEY"]

        self.transport = Transport()
        self.transport.sasl().allowed_mechs("PLAIN")
        self.transport.sasl().allow_insecure_mechs = True
        if max_frame_size:
            self.transport.max_frame_size = max_frame_size
        if idle_seconds:
            self.transport.idle_timeout = idle_seconds
        self.transport.bind(self.connection)
        self.connection.open()

        self.session = self.connection.session()
        if window_frames:
            self.session.incoming_capacity = window_frames * max_frame_size
        self.session.open()

        self.socket = socket.create_connection(("127.0.0.1", int(os.environ["AMQP_PORT"])))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def flush(self):
        while (pending := self.transport.pending()) > 0:
            self.transport.pop(self.socket.send(self.transport.peek(pending)))

    def step(self):
        self.transport.tick(time.monotonic())
        self.flush()
        capacity = self.transport.capacity()
        if capacity > 0 and select.select([self.socket], [], [], POLL_SECONDS)[0]:
            if received := self.socket.recv(capacity):
                self.transport.push(received)
            else:
                self.transport.close_tail()
        failure = self.transport.condition or self.connection.remote_condition
        if failure:
            raise ConnectionError(failure)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            self.step()

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end)

    def attach(self, link, terminus, address=None):
        terminus.address = address or os.environ["QUEUE"]
        link.open()
        self.wait_until(lambda: not link.state & Endpoint.REMOTE_UNINIT)
        return link

    def sender(self):
        link = self.session.sender("sender")
        return self.attach(link, link.target)

    def receiver(self, credit, address=None):
        link = self.session.receiver("receiver")
        self.attach(link, link.source, address).flow(credit)
        self.flush()
        return link

    def send(self, bodies):
        """Returns once the server has accepted them all."""
        link = self.sender()
        deliveries = [Message(body=body).send(link) for body in bodies]
        self.wait_until(lambda: all(delivery.settled for delivery in deliveries))
        assert all(delivery.remote_state == Delivery.ACCEPTED for delivery in deliveries)

    def receive(self, link):
        """Returns a message and its delivery. Reading it as it comes reopens the window."""
        encoded = bytearray()

        def is_whole():
            delivery = link.current
            if delivery and delivery.pending:
                encoded.extend(link.recv(delivery.pending))
            return delivery and not delivery.partial

        self.wait_until(is_whole)
        delivery = link.current
        link.advance()
        message = Message()
        message.decode(bytes(encoded))
        return message, delivery

    def receive_bodies(self, link, count):
        return [self.receive(link)[0].body for _ in range(count)]

    def settle(self, delivery, outcome):
        """Returns the outcome that the server confirms."""
        delivery.update(outcome)
        self.wait_until(lambda: delivery.settled)
        return delivery.remote_state

"""Azure's Python SDKs, as Debian packages them."""

import json
import os
from datetime import datetime, timedelta, timezone
from unittest import TestCase
from urllib.request import Request, urlopen

from azure.cosmos.cosmos_client import CosmosClient
from azure.servicebus import (
    NEXT_AVAILABLE_SESSION,
    ServiceBusClient,
    ServiceBusMessage,
    ServiceBusMessageState,
    ServiceBusReceiveMode,
    ServiceBusSubQueue,
)
from azure.servicebus.amqp import AmqpAnnotatedMessage
from azure.servicebus.exceptions import MessageNotFoundError, SessionCannotBeLockedError

WAIT_SECONDS = 30


def test_documents():
    client = CosmosClient(os.environ["COSMOS_ENDPOINT"], {"masterKey": os.environ["COSMOS_KEY"]})
    database = client.CreateDatabase({"id": "python"})
    definition = {"id": "items", "partitionKey": {"paths": ["/pk"], "kind": "Hash"}}
    container = client.CreateContainer(database["_self"], definition)

    created = client.CreateItem(container["_self"], {"id": "a", "pk": "é", "stars": 4})
    replaced = client.ReplaceItem(created["_self"], {**created, "stars": 5})
    assert replaced["stars"] == 5
    assert client.ReadItem("dbs/python/colls/items/docs/a", {"partitionKey": "é"}) == replaced
    assert list(client.ReadItems(container["_self"])) == [replaced]


def service_bus_client():
    credentials = "SharedAccessKeyName={KEY_NAME};SharedAccessKey={KEY}".format_map(os.environ)
    return ServiceBusClient.from_connection_string(
        f"Endpoint=sb://localhost;{credentials}",
        connection_verify=os.environ["HOLDFAST_CA_FILE"],
        retry_total=0,
    )


def on_test_port(handler):
    """This version has no option for a port other than 5671, and tests cannot share that one."""
    handler._config.connection_port = int(os.environ["AMQP_PORT"])
    return handler


def test_queues():
    queue = os.environ["QUEUE"]
    client = service_bus_client()
    with on_test_port(client.get_queue_sender(queue)) as sender:
        sender.send_messages(ServiceBusMessage("a"))
        sender.send_messages([ServiceBusMessage("b"), ServiceBusMessage("c")])

    with on_test_port(client.get_queue_receiver(queue, max_wait_time=WAIT_SECONDS)) as receiver:
        first = next(receiver)
        locked_until = first.locked_until_utc
        assert receiver.renew_message_lock(first) >= locked_until
        receiver.abandon_message(first)

        delivery_counts = {}
        for _ in range(3):
            message = next(receiver)
            delivery_counts[str(message)] = message.delivery_count
            receiver.complete_message(message)
        assert delivery_counts == {"a": 1, "b": 0, "c": 0}


def sender_to(entity):
    return on_test_port(service_bus_client().get_queue_sender(entity))


def receiver_from(queue, **options):
    client = service_bus_client()
    return on_test_port(client.get_queue_receiver(queue, max_wait_time=WAIT_SECONDS, **options))


def send(entity, bodies, **fields):
    with sender_to(entity) as sender:
        sender.send_messages([ServiceBusMessage(body, **fields) for body in bodies])


def peek(receiver):
    return receiver.peek_messages(max_message_count=100, sequence_number=1)


def texts(messages):
    return [str(message) for message in messages]


def test_deferring_and_peeking():
    queue = os.environ["QUEUE"]
    send(queue, ["completed", "dead"])
    with receiver_from(queue) as receiver:
        for _ in range(2):
            receiver.defer_message(next(receiver))
        # This SDK does not wait for an answer to its settlements, but they keep their order.
        peeked = peek(receiver)
        assert [message.state for message in peeked] == [ServiceBusMessageState.DEFERRED] * 2

        numbers = [message.sequence_number for message in peeked]
        completed, dead = receiver.receive_deferred_messages(numbers)
        receiver.complete_message(completed)
        receiver.dead_letter_message(dead, reason="Bad", error_description="no stars")
        assert peek(receiver) == []
        with TestCase().assertRaises(MessageNotFoundError):
            receiver.receive_deferred_messages(numbers)

    with receiver_from(queue, sub_queue=ServiceBusSubQueue.DEAD_LETTER) as receiver:
        letter = next(receiver)
        cause = (letter.dead_letter_reason, letter.dead_letter_error_description)
        assert (str(letter), cause) == ("dead", ("Bad", "no stars"))


def test_scheduling_and_deleting_on_receipt():
    queue = os.environ["QUEUE"]
    now = datetime.now(timezone.utc)
    with sender_to(queue) as sender:
        later = [ServiceBusMessage("cancelled"), ServiceBusMessage("later")]
        cancelled, _ = sender.schedule_messages(later, now + timedelta(hours=1))
        sender.cancel_scheduled_messages(cancelled)
        sender.schedule_messages(ServiceBusMessage("due"), now)

    with receiver_from(queue, receive_mode=ServiceBusReceiveMode.RECEIVE_AND_DELETE) as receiver:
        assert str(next(receiver)) == "due"
        [left] = peek(receiver)
        assert (str(left), left.state) == ("later", ServiceBusMessageState.SCHEDULED)


def test_sessions():
    queue = os.environ["SESSION_QUEUE"]
    send(queue, ["a", "b"], session_id="é")
    with receiver_from(queue, session_id=NEXT_AVAILABLE_SESSION) as receiver:
        session = receiver.session
        assert (session.session_id, session.get_state()) == ("é", None)
        locked_until = session.locked_until_utc
        assert locked_until > datetime.now(timezone.utc)
        # The SDK's own arithmetic on the first of the two is not exact.
        assert session.renew_lock() >= locked_until - timedelta(seconds=1)
        with TestCase().assertRaises(SessionCannotBeLockedError):
            with receiver_from(queue, session_id="é"):
                pass
        receiver.complete_message(next(receiver))
        session.set_state("after a")
        assert texts(peek(receiver)) == ["b"]

    with receiver_from(queue, session_id=NEXT_AVAILABLE_SESSION) as receiver:
        assert receiver.session.get_state() == b"after a"
        assert str(next(receiver)) == "b"


def test_topics():
    topic = os.environ["TOPIC"]
    client = service_bus_client()
    with on_test_port(client.get_topic_sender(topic)) as sender:
        sender.send_messages(ServiceBusMessage("a", application_properties={"stars": 5}))

    receiver = client.get_subscription_receiver(topic, "all", max_wait_time=WAIT_SECONDS)
    with on_test_port(receiver):
        assert texts(peek(receiver)) == ["a"]
        message = next(receiver)
        assert message.application_properties == {b"stars": 5}
        receiver.complete_message(message)
        assert peek(receiver) == []


def resubmit(queue, order):
    url = f"{os.environ['HOLDFAST_URL']}/api/dead-letters/resubmit?entity={queue}"
    headers = {"Authorization": f"Bearer {os.environ['HOLDFAST_KEY']}"}
    urlopen(Request(url, json.dumps(order).encode(), headers)).close()


def test_corrected_letters():
    queue = os.environ["QUEUE"]
    client = service_bus_client()
    with on_test_port(client.get_queue_sender(queue)) as sender:
        sender.send_messages(ServiceBusMessage("bad", message_id="m"))
        sender.send_messages(AmqpAnnotatedMessage(value_body={"n": "one"}))

    with on_test_port(client.get_queue_receiver(queue, max_wait_time=WAIT_SECONDS)) as receiver:
        for _ in range(2):
            receiver.dead_letter_message(next(receiver), reason="Unreadable")
        resubmit(queue, {"sequences": [1], "body": "good"})
        resubmit(queue, {"sequences": [2], "body": '{"n": 9007199254740993}'})
        data, value = next(receiver), next(receiver)
        assert (str(data), data.message_id, data.dead_letter_reason) == ("good", "m", None)
        assert value.body == {b"n": 9007199254740993}

"""Azure's Python SDK for Event Hubs. This version can reach a port other than 5671 only through
a WebSocket."""

import os
import queue
import threading
from contextlib import contextmanager
from unittest import TestCase

from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient, TransportType
from azure.eventhub.exceptions import EventHubError

WAIT_SECONDS = 30


def client_of(kind, hub, **options):
    return kind.from_connection_string(
        "Endpoint=sb://localhost/;SharedAccessKeyName={KEY_NAME};SharedAccessKey={KEY}".format(
            **os.environ
        ),
        eventhub_name=hub,
        transport_type=TransportType.AmqpOverWebsocket,
        custom_endpoint_address=f"sb://localhost:{os.environ['AMQP_PORT']}",
        connection_verify=os.environ["HOLDFAST_CA_FILE"],
        retry_total=0,
        **options,
    )


@contextmanager
def reading(hub, partition_id, **options):
    """Gives a function that waits for the next event or error."""
    arrived = queue.Queue()
    client = client_of(EventHubConsumerClient, hub, consumer_group="$Default")

    def on_event(context, event):
        event.last = context.last_enqueued_event_properties
        arrived.put(event)

    options.update(on_error=lambda _, error: arrived.put(error), partition_id=partition_id)
    threading.Thread(target=client.receive, args=[on_event], kwargs=options, daemon=True).start()
    with client:
        yield lambda: arrived.get(timeout=WAIT_SECONDS)


def test_sending_and_reading():
    hub = os.environ["HUB"]
    with client_of(EventHubProducerClient, hub) as producer:
        assert producer.get_eventhub_properties()["partition_ids"] == ["0", "1", "2", "3"]
        first = EventData("ünï")
        first.properties = {"level": 3}
        producer.send_batch([first, EventData(b"second")], partition_key="ключ")
        producer.send_event(EventData("third"), partition_key="ключ")
        producer.send_event(EventData("fourth"), partition_id="2")
        described = producer.get_partition_properties("2")
    assert (described["last_enqueued_sequence_number"], described["is_empty"]) == (3, False)

    options = {"starting_position": "-1", "track_last_enqueued_event_properties": True}
    with reading(hub, "2", **options) as next_event:
        events = [next_event() for _ in range(4)]
    assert [event.body_as_str() for event in events] == ["ünï", "second", "third", "fourth"]
    assert [event.partition_key for event in events] == ["ключ".encode()] * 3 + [None]
    assert (events[1].sequence_number, events[1].offset) == (1, "1")
    assert events[0].properties == {b"level": 3}
    assert events[0].last["sequence_number"] == 3
    assert events[3].enqueued_time == described["last_enqueued_time_utc"]

    for position, expected in [(1, 2), ("0", 1), (events[2].enqueued_time, 3)]:
        with reading(hub, "2", starting_position=position) as next_event:
            assert next_event().sequence_number == expected


def test_owner_levels():
    hub = os.environ["HUB"]
    with client_of(EventHubProducerClient, hub) as producer:
        producer.send_event(EventData("only"), partition_id="0")
    with reading(hub, "0", starting_position="-1", owner_level=1) as low:
        assert low().body_as_str() == "only"
        with reading(hub, "0", starting_position="-1", owner_level=2) as high:
            assert high().body_as_str() == "only"
            assert "owner level 2" in str(low())


def test_parking():
    path = os.environ["HUB"] + "/ConsumerGroups/$Default/$DeadLetterQueue"
    event = EventData("poison")
    with client_of(EventHubProducerClient, path) as producer:
        event.properties = {"PartitionId": "3", "SequenceNumber": 12, "DeadLetterReason": "Bad"}
        producer.send_batch([event])
        del event.properties["SequenceNumber"]
        with TestCase().assertRaisesRegex(EventHubError, "SequenceNumber"):
            producer.send_batch([event])

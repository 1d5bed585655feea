"""The AMQP stack of Azure's newer Python SDKs. Debian has it only inside the one for Event Hubs,
so these tests make the calls that the Service Bus SDK makes on it."""

import os
import time

from azure.eventhub._pyamqp import Connection, ReceiveClient, SendClient
from azure.eventhub._pyamqp.authentication import SASTokenAuth
from azure.eventhub._pyamqp.constants import ReceiverSettleMode, SenderSettleMode
from azure.eventhub._pyamqp.endpoints import Source
from azure.eventhub._pyamqp.message import Message, Properties
from azure.eventhub._pyamqp.sasl import SASLTransport

WAIT_SECONDS = 30
SESSION_FILTER = b"com.microsoft:session-filter"


def address_of(entity):
    return f"amqps://localhost/{entity}"


def connect(auth):
    """This version keeps to port 5671 unless it is given a transport."""
    port = int(os.environ["AMQP_PORT"])
    trust = {"ca_certs": os.environ["HOLDFAST_CA_FILE"]}
    transport = SASLTransport("localhost", auth.sasl, port=port, ssl_opts=trust)
    connection = Connection("amqps://localhost", transport=transport)
    connection.open()
    return connection


def open_client(kind, entity, terminus=None, **options):
    audience = f"sb://localhost/{entity}"
    auth = SASTokenAuth(audience, audience, os.environ["KEY_NAME"], os.environ["KEY"])
    client = kind("localhost", terminus or address_of(entity), auth=auth, **options)
    client.open(connect(auth))
    deadline = time.monotonic() + WAIT_SECONDS
    while not client.client_ready():
        assert time.monotonic() < deadline, "gave up waiting"
    return client


def send(entity, body, **properties):
    sender = open_client(SendClient, entity)
    sender.send_message(Message(data=[body], properties=Properties(**properties)))
    sender.close()


def manage(client, entity, operation, body):
    status, description, answer = client.mgmt_request(
        Message(value=body, application_properties={}),
        operation=f"com.microsoft:{operation}",
        operation_type="entity-mgmt",
        node=f"{entity}/$management",
        status_code_field=b"statusCode",
        status_description_field=b"statusDescription",
        timeout=WAIT_SECONDS,
    )
    assert status == 200, description
    return answer.value


def test_deleting_on_receipt():
    queue = os.environ["QUEUE"]
    send(queue, b"a")
    modes = {
        "send_settle_mode": SenderSettleMode.Settled,
        "receive_settle_mode": ReceiverSettleMode.First,
    }
    receiver = open_client(ReceiveClient, queue, **modes)
    [message] = receiver.receive_message_batch(max_batch_size=1, timeout=WAIT_SECONDS)
    assert message.data == [b"a"]
    assert b"x-opt-locked-until" not in message.message_annotations
    receiver.close()


def test_sessions_and_management():
    queue = os.environ["SESSION_QUEUE"]
    send(queue, b"a", group_id="s")
    attaches = []
    source = Source(address=address_of(queue), filters={SESSION_FILTER: None})
    receiver = open_client(ReceiveClient, queue, source, on_attach=attaches.append)
    assert attaches[0].source.filters[SESSION_FILTER] == b"s"
    assert b"com.microsoft:locked-until-utc" in attaches[0].properties

    [message] = receiver.receive_message_batch(max_batch_size=1, timeout=WAIT_SECONDS)
    assert message.data == [b"a"]
    session = {"session-id": "s"}
    manage(receiver, queue, "set-session-state", {**session, "session-state": bytearray(b"state")})
    assert manage(receiver, queue, "get-session-state", session) == {b"session-state": b"state"}
    page = {**session, "from-sequence-number": 1, "message-count": 10}
    assert len(manage(receiver, queue, "peek-message", page)[b"messages"]) == 1
    receiver.close()

"""A round trip through each of Azure's Python SDKs, as Debian packages them."""

import os

from azure.cosmos.cosmos_client import CosmosClient
from azure.servicebus import ServiceBusClient, ServiceBusMessage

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

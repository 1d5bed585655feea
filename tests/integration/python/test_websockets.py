"""Azure's Python SDK over a WebSocket, which a custom endpoint implies."""

import os

from azure.servicebus import ServiceBusClient, ServiceBusMessage

WAIT_SECONDS = 30
LARGER_THAN_A_FRAME = 200_000


def test_round_trip():
    credentials = "SharedAccessKeyName={KEY_NAME};SharedAccessKey={KEY}".format_map(os.environ)
    client = ServiceBusClient.from_connection_string(
        f"Endpoint=sb://localhost;{credentials}",
        custom_endpoint_address="localhost:{AMQP_PORT}".format_map(os.environ),
        connection_verify=os.environ["HOLDFAST_CA_FILE"],
        retry_total=0,
    )
    queue = os.environ["QUEUE"]
    bodies = ["a", "b" * LARGER_THAN_A_FRAME]
    with client.get_queue_sender(queue) as sender:
        for body in bodies:
            sender.send_messages(ServiceBusMessage(body))

    with client.get_queue_receiver(queue, max_wait_time=WAIT_SECONDS) as receiver:
        for body in bodies:
            message = next(receiver)
            assert str(message) == body
            receiver.complete_message(message)

// Stores an order and asks for its shipment, exactly once however often the order is delivered.
const CONFLICT = 409;
const REPEATED_INBOX = 9001;

export async function handleOrder(message, { orders, receiver, shipments }) {
  try {
    await orders.items.create({
      ...message.body,
      $inbox: message.messageId,
      $outbox: [
        { id: `${message.messageId}-ship`, to: shipments, body: { order: message.body.id } },
      ],
    });
  } catch (error) {
    // An earlier delivery got this far, so its shipment is on its way too.
    if (error.code !== CONFLICT || error.substatus !== REPEATED_INBOX) {
      throw error;
    }
  }
  await receiver.completeMessage(message);
}

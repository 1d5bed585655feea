// Sends ratings to a queue, stores each as a document, and lists them. With `make run` running:
//
//     npm install
//     eval "$(build/holdfast env --data data)"
//     node examples/quickstart
import { connect, listRatings, QUEUE, sendRatings, storeRating } from "./ratings.js";

const ratings = [
  { id: "1", product: "anchor", stars: 5 },
  { id: "2", product: "compass", stars: 3 },
  { id: "3", product: "rope", stars: 4 },
];

const { container, serviceBus } = await connect(process.env);

await sendRatings(serviceBus.createSender(QUEUE), ratings);
console.log(`Sent ${ratings.length} ratings.`);

const receiver = serviceBus.createReceiver(QUEUE);
for (let stored = 0; stored < ratings.length; stored++) {
  const [message] = await receiver.receiveMessages(1);
  await storeRating(receiver, container, message);
}
await serviceBus.close();

for (const { product, stars } of await listRatings(container)) {
  console.log(`${product}: ${"*".repeat(stars)}`);
}

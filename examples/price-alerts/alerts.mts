// Keeps an Alert for each quote whose bid is over a limit, and voids it when the bid falls back.
// Copy it to a project that has the client. Before Node 22.18, compile it with tsc first.
//
//   node alerts.mts 1.10
//   ordo pub Quote/ebs/fx/EUR/USD '{"bid":1.12}'
//   ordo sub Alert
import { Client, type Message } from "@ordo-bus/client";

const limit = Number(process.argv[2] ?? 1.1);
const ordo = new Client({ servers: process.env.ORDO_SERVER, key: process.env.ORDO_KEY, application: "alerts", timeoutMs: Infinity });

const alertFor = (quote: Message<unknown>): string => quote.topic.replace("Quote", "Alert");
const raised = new Set((await ordo.snapshot("Alert")).messages.map(({ topic }) => topic));
const unconfirmed = new Set(raised); // their quotes may have fallen back while this was not running

for await (const event of ordo.subscribe<{ bid: number }>("Quote", { where: `payload.bid > ${limit}` })) {
  if (event.kind === "message") {
    const topic = alertFor(event.message);
    if (!raised.has(topic)) await ordo.publish(topic, { bid: event.message.payload?.bid, limit }, { cause: event.message });
    raised.add(topic);
    unconfirmed.delete(topic);
  } else if (event.kind === "leave" || event.kind === "void") {
    const topic = alertFor(event.message);
    if (raised.delete(topic)) await ordo.void(topic, { cause: event.message });
  } else if (event.kind === "snapshot") {
    for (const topic of unconfirmed) if (raised.delete(topic)) await ordo.void(topic);
  }
}

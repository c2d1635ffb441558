import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import type { Client, ConnectionState, Event } from "../src/index.js";
import { Proxy } from "./proxy.js";
import { all, carries, clientOf, isSnapshot, messagesOf, range, readUntil, Server } from "./server.js";

const upgrading = /^GET \/api\/bus\/stream.*upgrade: websocket/is;

function mirrorOf(events: Event[]) {
  const mirror = new Map();
  for (const event of events) {
    if (event.kind === "message") mirror.set(event.message.topic, event.message.header.sequenceNumber);
    else if ("message" in event) mirror.delete(event.message.topic);
  }
  return mirror;
}

async function cacheAsOf(ordo: Client, last?: Event) {
  const { messages } = await ordo.snapshot("T", { asOf: last?.kind === "snapshot" ? last.sequenceNumber : -1 });
  return new Map(messages.map((m) => [m.topic, m.header.sequenceNumber]));
}

/** A cache whose snapshot is cut twice, each time while values that have yet to be sent change. */
async function cutSnapshot() {
  const server = await Server.start();
  const [proxy, direct] = [await Proxy.before(server), clientOf(server)];
  await Promise.all(range(1500).map((i) => direct.publish(`T/s/g/${i}`, i)));
  const change = (i: number) =>
    Promise.all([direct.publish(`T/s/g/${1400 + i}`, "new"), direct.void(`T/s/g/${i}`), direct.publish(`T/s/new/${i}`, 0)]);
  proxy.next(upgrading, { cutAfter: 150_000, meanwhile: () => change(1) });
  proxy.next(upgrading, { cutAfter: 150_000, meanwhile: () => change(2).then(() => server.restart()) });
  return { proxy, direct };
}

test("values, the snapshot event, voids and leaves come in order", async () => {
  const ordo = clientOf(await Server.start());
  await ordo.publish("T/s/g/a", 10);
  const view = ordo.subscribe(["T", "U"], { where: "payload > 5" });
  const events = await readUntil(view, isSnapshot);
  await Promise.all([ordo.publish("T/s/g/a", 1), ordo.publish("U/s/g/b", 6), ordo.void("U/s/g/b"), ordo.publish("T/s/g/c", 99)]);
  events.push(...(await readUntil(view, carries(99))));
  expect(events.map((event) => event.kind)).toEqual(["message", "snapshot", "leave", "message", "void", "message"]);
});

test("an eviction is an event", async () => {
  const ordo = clientOf(await Server.start("cache.ttl=1s"));
  const subscription = ordo.subscribe("T", { from: "now" });
  const number = await ordo.publish("T/s/g/a", 1);
  const events = await readUntil(subscription, (event) => event.kind === "evict" && event.through >= number);
  expect(messagesOf(events)).toHaveLength(1);
});

test("a stream goes on over kills with no gap, no repeat and one snapshot event", async () => {
  const server = await Server.start();
  const ordo = clientOf(server);
  const states: ConnectionState[] = [];
  const subscription = ordo.subscribe("T", { onConnection: (state) => states.push(state) });
  const events = await readUntil(subscription, isSnapshot);
  await server.restart(); // the bus is still empty
  for (const round of range(3)) {
    const calls = range(2000).map((i) =>
      ordo.publish(`T/s/g/${i % 50}`, round * 2000 + i, i % 200 ? {} : { metadata: { pad: "x".repeat(200_000) } }),
    );
    events.push(...(await readUntil(subscription, carries(round * 2000 + 100))));
    await server.restart();
    await Promise.all(calls);
  }
  await ordo.publish("T/s/g/end", 6000);
  events.push(...(await readUntil(subscription, carries(6000))));
  expect(events.map((event) => (event.kind === "message" ? event.message.payload : event.kind))).toEqual(["snapshot", ...range(6001)]);
  expect(states.slice(0, 3)).toMatchObject([
    { connected: true },
    { connected: false, error: { code: "unavailable" } },
    { connected: true },
  ]);
});

test.each([false, true])("a snapshot that was cut is announced only when it is whole (conflate: %s)", async (conflate) => {
  const { proxy, direct } = await cutSnapshot();
  const subscription = clientOf(proxy).subscribe("T", { conflate });
  const events = await readUntil(subscription, isSnapshot);
  expect(mirrorOf(events)).toEqual(await cacheAsOf(direct, events.at(-1)));
  expect(mirrorOf(events).size).toBe(1500);
  const numbers = messagesOf(events).map((m) => m.header.sequenceNumber);
  expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
  await direct.publish("T/s/g/end", "end");
  expect(await readUntil(subscription, carries("end"))).toHaveLength(1);
  expect(proxy.count(/after=\d+\.\d+\.\d+\.\d+/)).toBeGreaterThanOrEqual(2);
  expect(proxy.count(/after=\d+\.\d+\.\d+\.\d+.*conflate|conflate.*after=\d+\.\d+\.\d+\.\d+/)).toBe(0);
  expect(proxy.requests.at(-1)?.includes("conflate=true")).toBe(conflate);
});

test("position is that of the last event handed out, even while a cut snapshot is being made up for", async () => {
  const { proxy, direct } = await cutSnapshot();
  const first = clientOf(proxy).subscribe("T");
  const events = await readUntil(first, carries(20));
  first.close();
  const second = clientOf(proxy).subscribe("T", { after: first.position });
  await direct.publish("T/s/g/1300", "changed");
  events.push(...(await readUntil(second, carries("new"))));
  second.close();
  events.push(...(await readUntil(direct.subscribe("T", { after: second.position }), isSnapshot)));
  expect(mirrorOf(events)).toEqual(await cacheAsOf(direct, events.at(-1)));
  expect(new Set(messagesOf(events).map((m) => m.header.sequenceNumber)).size).toBe(events.length - 1);
});

test('"now" is fixed before the first connection, which may be lost', async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy);
  await ordo.publish("T/s/g/a", "before");
  proxy.next(upgrading, { cutAfter: 0, meanwhile: () => ordo.publish("T/s/g/a", "meanwhile") });
  const subscription = ordo.subscribe("T", { from: "now" });
  await ordo.publish("T/s/g/a", "at once");
  expect(messagesOf(await readUntil(subscription, carries("meanwhile"))).map((m) => m.payload)).toEqual(["at once", "meanwhile"]);
});

test("a quiet stream's position moves on, and a snapshot's position starts a stream", async () => {
  const ordo = clientOf(await Server.start());
  await ordo.publish("T/s/g/a", 1);
  const { position } = await ordo.snapshot("T");
  const subscription = ordo.subscribe("T", { after: position });
  await ordo.publish("Other/s/g/a", 1);
  await expect.poll(() => subscription.position).not.toBe(position);
  await ordo.publish("T/s/g/a", 2);
  expect(await readUntil(subscription, carries(2))).toHaveLength(1);
});

test("a silent connection is given up for the next address", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  await clientOf(server).publish("T/s/g/a", 1);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  proxy.next(upgrading, { silent: true });
  const subscription = clientOf([proxy, server]).subscribe("T");
  await expect.poll(() => proxy.count(/stream/), { interval: 1 }).toBe(1);
  vi.advanceTimersByTime(11_000);
  expect(await readUntil(subscription, isSnapshot)).toHaveLength(2);
});

test("a reader that takes nothing has a bounded queue, and loses nothing", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const direct = clientOf(server);
  await Promise.all(range(68).map((i) => direct.publish("T/s/g/a", [i, "x".repeat(1 << 19)])));
  const subscription = clientOf(proxy).subscribe<number[]>("T", { from: 1 });
  await expect.poll(() => [proxy.count(/stream/), proxy.connections]).toEqual([1, 0]);
  const batches = [];
  for await (const batch of subscription.batches()) {
    batches.push(messagesOf(batch).map((m) => m.payload?.[0]));
    if (batches.flat().length >= 68) break;
  }
  expect(batches[0]).toHaveLength(64);
  expect(batches.flat()).toEqual(range(68));
});

test("refusals and a lost position end the loop with the server's reason", async () => {
  const [ordo, other] = (await Promise.all([Server.start(), Server.start()])).map((server) => clientOf(server)) as [Client, Client];
  await other.publish("T/s/g/a", 1);
  const { position } = await other.snapshot("T");
  await expect(all(ordo.subscribe("T", { after: position }))).rejects.toMatchObject({ code: "position-lost" });
  await expect(all(ordo.subscribe("T", { where: "payload >" }))).rejects.toMatchObject({ code: "invalid-expression", status: 400 });
  expect(() => ordo.subscribe("T", { after: 5 as never })).toThrow(/use from/);
});

test("close, a signal and leaving the loop each drop the connection", async () => {
  const proxy = await Proxy.before(await Server.start());
  const [ordo, closing, aborting] = [clientOf(proxy), clientOf(proxy), new AbortController()];
  const subscriptions = [ordo.subscribe("T"), ordo.subscribe("T", { signal: aborting.signal }), closing.subscribe("T")];
  await Promise.all(subscriptions.map((subscription) => readUntil(subscription, isSnapshot)));
  const rests = Promise.all(subscriptions.map(all));
  subscriptions[0]?.close();
  aborting.abort();
  await closing.close();
  expect(await rests).toEqual([[], [], []]);
  for await (const event of ordo.subscribe("T")) if (event) break;
  await expect.poll(() => proxy.connections).toBe(0);
});

test("an event past the limit ends the loop before it is read, and is not asked for again", async () => {
  const boaster = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => boaster.close());
  let connections = 0;
  boaster.on("connection", (_, { socket }) => {
    connections++;
    socket.write(Uint8Array.of(0x81, 127, 0, 0, 0, 0, 0x40, 0, 0, 0)); // the header of a text of 1 GiB
  });
  await once(boaster, "listening");
  const ordo = clientOf({ address: `127.0.0.1:${(boaster.address() as AddressInfo).port}` });
  await expect(all(ordo.subscribe("T"))).rejects.toMatchObject({ code: "too-large" });
  expect(connections).toBe(1);
});

import { expect, onTestFinished, test, vi } from "vitest";
import { type Message, OrdoError } from "../src/index.js";
import { Proxy } from "./proxy.js";
import { all, clientOf, payloads, range, Server } from "./server.js";

const publishing = /^POST \/api\/bus\/publish/;
const codes = (calls: Promise<unknown>[]) =>
  Promise.all(
    calls.map((call) =>
      call.then(
        () => "stored",
        (error: OrdoError) => error.code,
      ),
    ),
  );

test("calls share requests of bounded size, and each gets its own number", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy);
  const numbers = await Promise.all(range(3000).map((i) => ordo.publish(`T/s/g/${i}`, [i, "€".repeat(200)])));
  expect(proxy.count(publishing)).toBe(4);
  expect((await all(ordo.log<number[]>("T"))).map((m) => [m.payload?.[0], m.header.sequenceNumber])).toEqual([...numbers.entries()]);
});

test("messages are numbered on from the application's last, and timed by the client", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const [first, second] = [clientOf(server, { application: "pricer" }), clientOf(proxy, { application: "pricer" })];
  expect(await first.lastApplicationSequenceNumber()).toBe(0n);
  void first.publish("T/s/g/a", 0);
  void first.publish("T/s/g/a", 0, { applicationSequenceNumber: 2n ** 60n });
  expect(await first.lastApplicationSequenceNumber()).toBe(2n ** 60n);
  proxy.next(publishing, { cutAfter: 0 });
  await second.publishAtomically([
    { topic: "T/s/g/a", payload: 0 },
    { topic: "T/s/g/a", void: true },
  ]);
  for (const applicationSequenceNumber of [-1, 2n ** 64n, 1.5]) {
    await expect(second.publish("T/s/g/a", 0, { applicationSequenceNumber })).rejects.toMatchObject({ at: "applicationSequenceNumber" });
  }
  vi.useFakeTimers({ toFake: ["Date"], now: 1234 });
  onTestFinished(() => void vi.useRealTimers());
  await second.publish("T/s/g/a", 0);
  const headers = (await all(first.log("T"))).map(({ header }) => header);
  expect(headers.map((header) => header.applicationSequenceNumber)).toEqual([1n, ...range(4).map((i) => 2n ** 60n + BigInt(i))]);
  expect(headers[4]?.publicationNanoTime).toBe(1_234_000_000n);
});

test("order holds and nothing is doubled while the server is killed again and again", async () => {
  const server = await Server.start();
  const ordo = clientOf(server);
  await ordo.publish("T/s/g/id", -1);
  const calls = range(1500).map((i) => (i % 10 ? ordo.publish("T/s/g/id", i) : ordo.publish(`T/s/g/${i}`, i, { ifSequence: 0 })));
  for (const i of [200, 600, 1000]) {
    await calls[i];
    await server.restart();
  }
  const numbers = await Promise.all(calls);
  expect((await all(ordo.log("T"))).slice(1).map((m) => [m.payload, m.header.sequenceNumber])).toEqual([...numbers.entries()]);
});

test("a lost answer is given again by a restarted server, to a conditional publish too", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy);
  proxy.next(publishing, { cutAfter: 0, meanwhile: () => server.restart() });
  const number = await ordo.publish("T/s/g/id", 1, { ifSequence: 0 });
  expect(proxy.count(publishing)).toBe(2);
  expect((await all(ordo.log("T"))).map((m) => m.header.sequenceNumber)).toEqual([number]);
});

test("it moves past a dead address, one that loses the answer and one that falls silent", async () => {
  const server = await Server.start();
  const [dead, relay] = await Promise.all([server.relay(), server.relay()]);
  const [losing, silent] = await Promise.all([Proxy.before(server), Proxy.before(server)]);
  await dead.kill();
  losing.next(publishing, { cutAfter: 0 });
  silent.next(publishing, { silent: true });
  const ordo = clientOf([dead, losing, silent, relay]);
  await Promise.all(range(5).map((i) => ordo.publish("T/s/g/id", i)));
  expect([losing.count(publishing), silent.count(publishing)]).not.toContain(0);
  expect(await payloads(ordo, "T")).toEqual(range(5));
});

test("a refusal falls on the guilty message alone, after a lost answer too", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy);
  const guilty = [0, 41, 42, 99];
  proxy.next(publishing, { cutAfter: 0 });
  const outcomes = await codes(range(100).map((i) => ordo.publish(guilty.includes(i) ? "no topic" : "T/s/g/id", i)));
  expect(outcomes).toEqual(range(100).map((i) => (guilty.includes(i) ? "invalid-topic" : "stored")));
  expect(await payloads(ordo, "T")).toEqual(range(100).filter((i) => !guilty.includes(i)));
});

test("after a lost answer, a conflict stands only if no void could let the first attempt in", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy);
  const old = await ordo.publish("T/s/g/a", 1);
  await ordo.publish("T/s/g/a", 2);
  const outcomes = [];
  for (const call of [
    () => ordo.publish("T/s/g/a", 3, { ifSequence: old }),
    () => ordo.publish("T/s/g/a", 3, { ifSequence: 0 }),
    () => ordo.publishAtomically([{ topic: "T/s/g/a", payload: 3, ifSequence: 0 }]),
  ]) {
    proxy.next(publishing, { cutAfter: 0 });
    outcomes.push(...(await codes([call()])));
  }
  expect(outcomes).toEqual(["conflict", "outcome-unknown", "outcome-unknown"]);
});

test("a machine that has slept does not repeat what the server may have forgotten", async () => {
  const server = await Server.start();
  const [first, second] = await Promise.all([Proxy.before(server), Proxy.before(server)]);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  first.next(publishing, { cutAfter: 0, meanwhile: () => vi.setSystemTime(Date.now() + 2 * 3_600_000) });
  expect(await codes([clientOf([first, second], { timeoutMs: 0 }).publish("T/s/g/a", 1)])).toEqual(["outcome-unknown"]);
  expect(first.count(publishing) + second.count(publishing)).toBe(1);
});

test("requests shrink to a server's smaller limit", async () => {
  const ordo = clientOf(await Server.start("http.max-body-bytes=16KiB"));
  const outcomes = await codes(range(40).map((i) => ordo.publish("T/s/g/id", "x".repeat(i === 7 ? 20_000 : 1000))));
  expect(outcomes).toEqual(range(40).map((i) => (i === 7 ? "too-large" : "stored")));
});

test("a condition sees the calls before it, and a batch is whole or absent", async () => {
  const ordo = clientOf(await Server.start());
  const outcomes = await codes([
    ordo.publish("T/s/g/a", 1),
    ordo.publish("T/s/g/a", 2, { ifSequence: 0 }),
    ordo.publishAtomically([
      { topic: "T/s/g/b", payload: 3 },
      { topic: "T/s/g/a", payload: 4, ifSequence: 0 },
    ]),
    ordo.void("T/s/g/a"),
    ordo.publish("T/s/g/a", 5, { ifSequence: 0 }),
    ordo.voidMatching("T"),
    ordo.publish("T/s/g/c", 6),
  ]);
  expect(outcomes).toEqual(["stored", "conflict", "conflict", "stored", "stored", "stored", "stored"]);
  expect(await payloads(ordo, "T")).toEqual([1, undefined, 5, undefined, 6]);
  const numbers = await ordo.publishAtomically([
    { topic: "T/s/g/c", void: true },
    { topic: "T/s/g/d", payload: null },
  ]);
  expect((await all(ordo.log("T", { from: numbers[0] }))).map((m) => [m.header.sequenceNumber, m.header.voided])).toEqual([
    [numbers[0], true],
    [numbers[1], false],
  ]);
  expect([await ordo.voidMatching(["T/s"]), await ordo.voidMatching("T")]).toEqual([1, 0]);
});

test("past the timeout, only what may have been stored is outcome-unknown", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy, { timeoutMs: 0 });
  proxy.next(publishing, { cutAfter: 0, meanwhile: () => (proxy.down = true) });
  const calls = [ordo.publish("T/s/g/a", 1), ordo.publish("T/s/g/b", 2, { ifSequence: 0 })];
  expect(await codes(calls)).toEqual(["outcome-unknown", "unavailable"]);
  proxy.cut();
  expect(await codes([ordo.publish("T/s/g/a", 3)])).toEqual(["unavailable"]);
  proxy.down = false;
  await ordo.publish("T/s/g/a", 4);
  expect(await payloads(ordo, "T")).toEqual([1, 4]);
});

test("an outage is ridden out for timeoutMs and no longer", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy, { timeoutMs: 200 });
  await ordo.request("GET", "/healthz", { timeoutMs: 60_000 });
  await server.kill();
  await expect(ordo.snapshot("T")).rejects.toMatchObject({ code: "unavailable", mend: "try again when one is back" });
  await expect(ordo.publish("T/s/g/a", 1)).rejects.toMatchObject({ code: "unavailable" });
});

test("a key that is revoked after a lost answer does not make a stored message look refused", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const admin = clientOf(
    server,
    await clientOf(server)
      .request<{ key: string }>("POST", "/api/bus/keys", { body: { name: "admin" } })
      .then(({ key }) => ({ key })),
  );
  const { key } = await admin.request<{ key: string }>("POST", "/api/bus/keys", { body: { name: "app", role: "OPERATOR" } });
  const ordo = clientOf(proxy, { key });
  proxy.next(publishing, { cutAfter: 0, meanwhile: () => admin.request("DELETE", "/api/bus/keys/app") });
  expect(await codes([ordo.publish("T/s/g/a", 1), ordo.publish("T/s/g/a", 2)])).toEqual(["outcome-unknown", "outcome-unknown"]);
  await expect(ordo.publish("T/s/g/a", 3)).rejects.toMatchObject({ code: "forbidden", status: 401 });
  expect(await payloads(admin, "T")).toEqual([1, 2]);
});

test("a void by filter is never repeated", async () => {
  const proxy = await Proxy.before(await Server.start());
  proxy.next(/void/, { cutAfter: 0 });
  await expect(clientOf(proxy).voidMatching("T")).rejects.toMatchObject({ code: "outcome-unknown" });
  expect(proxy.count(/void/)).toBe(1);
});

test("servers that have never answered are an error that names them, whatever the timeout", async () => {
  const servers = await Promise.all([Server.start(), Server.start()]);
  await Promise.all(servers.map((server) => server.kill()));
  const ordo = clientOf(servers, { timeoutMs: Infinity });
  for (const call of [
    () => ordo.publish("T/s/g/a", 1),
    () => ordo.snapshot("T"),
    () => all(ordo.subscribe("T")),
    () => ordo.handleEdits(() => {}),
  ]) {
    const error = await call().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OrdoError);
    expect(error.code).toBe("unavailable");
    for (const { address } of servers) expect(error.message).toContain(address);
  }
});

test("the queue is bounded, and close waits for it", async () => {
  const server = await Server.start();
  const ordo = clientOf(server);
  const outcomes = codes(range(65_537).map((i) => ordo.publish("T/s/g/id", i)));
  await ordo.close();
  expect((await clientOf(server).snapshot("T")).messages[0]?.payload).toBe(65_535);
  expect((await outcomes).filter((code) => code !== "stored")).toEqual(["limit-reached"]);
  await expect(ordo.publish("T/s/g/id", 1)).rejects.toMatchObject({ code: "closed" });
});

test("bad input is refused before anything is sent", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy);
  await expect(ordo.publish("T/s/g/id", { bid: NaN })).rejects.toMatchObject({ code: "invalid-message", at: "payload.bid" });
  await expect(ordo.publish("T/s/g/id", undefined)).rejects.toMatchObject({ code: "invalid-message", at: "payload" });
  await expect(ordo.publish("T/s/g/id", 1, { ifsequence: 1 } as never)).rejects.toMatchObject({ code: "usage", at: "ifsequence" });
  await expect(ordo.publish("T/s/g/id", 1, { cause: {} as Message })).rejects.toMatchObject({ code: "usage", at: "cause" });
  await expect(ordo.voidMatching([])).rejects.toMatchObject({ code: "usage", at: "filters" });
  for (const path of ["api", "/api/bus/keys/..", "/api/%2E%2e/x", "/api/a#b"]) {
    await expect(ordo.request("DELETE", path)).rejects.toMatchObject({ code: "usage", at: "path" });
  }
  expect(() => clientOf({ address: "ftp://localhost" })).toThrow(/HOST:PORT/);
  expect(proxy.requests).toEqual([]);
});

test("bytes, labels and the application's name arrive as they were given", async () => {
  const ordo = clientOf(await Server.start(), { application: "café 100%" });
  const bytes = Uint8Array.from(range(20_000));
  await ordo.publish("Blob/s/g/a", bytes, { metadata: { n: 2n ** 60n }, cacheMode: "CACHE_FOREVER", correlationId: "c" });
  await ordo.publish("Blob/s/g/b", new Uint8Array());
  const [full, empty] = (await ordo.snapshot("Blob")).messages;
  expect(full).toMatchObject({
    metadata: { n: 2n ** 60n },
    correlationId: "c",
    header: { applicationName: "café 100%", cacheMode: "CACHE_FOREVER" },
  });
  expect([full?.payloadBytes, full?.payload, empty?.payloadBytes]).toEqual([bytes, undefined, new Uint8Array()]);
});

test("a message as the cause gives its number and its trace", async () => {
  const ordo = clientOf(await Server.start());
  const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  await Promise.all([ordo.publish("In/s/g/plain", 1), ordo.publish("In/s/g/traced", 2, { traceparent, tracestate: "a=b" })]);
  const [plain, traced] = (await ordo.snapshot("In")).messages as [Message, Message];
  await ordo.publish("Out/s/g/1", 1, { cause: traced, inputs: [plain, traced, plain.header.sequenceNumber] });
  await ordo.publish("Out/s/g/2", 2, { cause: plain });
  await ordo.publish("Out/s/g/3", 3, { cause: plain, traceparent });
  const [first, second, third] = (await ordo.snapshot("Out")).messages;
  const header = { causeSequenceNumber: traced.header.sequenceNumber };
  expect(first).toMatchObject({ header, inputs: [plain.header.sequenceNumber], traceId: traced.traceId, traceparent, tracestate: "a=b" });
  expect(second?.traceId).toMatch(/^[0-9a-f]{32}$/);
  expect(third?.traceId).toBe(traced.traceId);
});

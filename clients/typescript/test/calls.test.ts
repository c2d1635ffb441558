import { expect, test } from "vitest";
import { type Client, type EditRequest, rawJson } from "../src/index.js";
import { Servers } from "../src/servers.js";
import { Proxy } from "./proxy.js";
import { all, carries, clientOf, isSnapshot, messagesOf, payloads, range, readUntil, Server } from "./server.js";

const limit = "Limit/risk/fx/EUR";
const patiently = { timeoutMs: 60_000 };

test("the owner accepts, amends or rejects an edit", async () => {
  const server = await Server.start();
  const [owner, asker] = [clientOf(server, { application: "risk" }), clientOf(server, { application: "desk" })];
  const version = await owner.publish(limit, rawJson('{"max":1,"rate":1.10,"7":9007199254740993}'), { editable: true });
  const seen: EditRequest<{ max: number }>[] = [];
  const handling = owner.handleEdits<{ max: number }>((edit) => {
    seen.push(edit);
    return edit.proposed.max > 100 ? edit.reject("too high") : edit.proposed.max > 10 ? edit.accept({ max: 10 }) : edit.accept();
  });
  const number = await asker.edit(limit, { max: 2 }, { version, ...patiently });
  expect(seen).toMatchObject([{ topic: limit, version, requester: "desk", patch: { max: 2 }, current: { max: 1, 7: 9007199254740993n } }]);
  expect((await asker.snapshot(limit)).messages).toMatchObject([
    { header: { sequenceNumber: number }, payloadText: '{"max":2,"rate":1.10,"7":9007199254740993}' },
  ]);
  await expect(asker.edit(limit, { max: 3 }, { version })).rejects.toMatchObject({ code: "conflict" });
  await expect(asker.edit(limit, { max: 500 }, patiently)).rejects.toMatchObject({
    code: "rejected",
    message: expect.stringContaining("too high"),
  });
  await asker.edit(limit, { max: 50 }, patiently);
  expect((await asker.snapshot(limit)).messages[0]?.payload).toEqual({ max: 10 });
  await owner.close();
  await handling;
});

test("the server applies edits only for a client with serverEdits", async () => {
  const server = await Server.start();
  const [plain, trusting] = [clientOf(server), clientOf(server, { serverEdits: true })];
  await plain.publish(limit, { max: 1 }, { editable: true });
  await expect(plain.edit(limit, { max: 2 }, { timeoutMs: 50 })).rejects.toMatchObject({ code: "timed-out" });
  void trusting.publish(limit, { max: 3 }, { editable: true });
  await trusting.edit(limit, { min: 0 }, patiently);
  expect(await payloads(plain, limit)).toEqual([{ max: 1 }, { max: 3 }, { max: 3, min: 0 }]);
});

test("an edit happens once over a restart and a lost answer on each side", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy);
  await ordo.publish(limit, { max: 1 }, { editable: true });
  let calls = 0;
  const handling = ordo.handleEdits(async (edit) => {
    if (calls++ === 0) await server.restart();
    proxy.next(/edits\/answer/, { cutAfter: 0 });
    await edit.accept();
  });
  proxy.next(/^POST \/api\/bus\/edit /, { cutAfter: 0 });
  await ordo.edit(limit, { max: 2 }, patiently);
  await ordo.edit(limit, { max: 3 }, patiently);
  expect([calls, await payloads(ordo, limit)]).toEqual([2, [{ max: 1 }, { max: 2 }, { max: 3 }]]);
  await Promise.all([ordo.close(), handling]);
});

test("a handler outlasts an answer that is too late, and its own error ends it", async () => {
  const ordo = clientOf(await Server.start());
  await ordo.publish(limit, { max: 1 }, { editable: true });
  let meanwhile: () => Promise<number>;
  const handling = ordo.handleEdits<{ max: number }>(async (edit) => {
    if (edit.proposed.max === 3) throw new Error("the handler's own");
    await meanwhile();
    await edit.accept();
  });
  for (const [code, change] of Object.entries({
    conflict: () => ordo.publish(limit, { max: 9 }, { editable: true }),
    forbidden: () => ordo.publish(limit, { max: 9 }),
    "not-found": () => ordo.void(limit),
  })) {
    meanwhile = change;
    await expect(Promise.race([ordo.edit(limit, { max: 2 }, patiently), handling])).rejects.toMatchObject({ code });
    await ordo.publish(limit, { max: 1 }, { editable: true });
  }
  const second = ordo.edit(limit, { max: 3 }, patiently);
  await expect(handling).rejects.toThrow("the handler's own");
  const next = ordo.handleEdits((edit) => edit.accept());
  expect(await second).toBeGreaterThan(0);
  await Promise.all([ordo.close(), next]);
});

test("a signal ends an edit or a start that waits behind a publish", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy, { timeoutMs: Infinity });
  await ordo.publish(limit, { max: 1 });
  proxy.down = true;
  proxy.cut();
  const publishing = ordo.publish(limit, { max: 2 });
  const aborting = new AbortController();
  const { signal } = aborting;
  const calls = Promise.allSettled([ordo.edit(limit, { max: 3 }, { signal }), ordo.start("any", {}, { signal })]);
  aborting.abort("enough");
  expect(await calls).toMatchObject([{ reason: "enough" }, { reason: "enough" }]);
  proxy.down = false;
  await publishing;
});

test("the log, a history and a lineage go on page by page, over a restart", async () => {
  const server = await Server.start();
  const ordo = clientOf(server);
  const root = await ordo.publish("In/s/g/a", 0);
  const numbers = await Promise.all(range(1200).map((i) => ordo.publish("Out/s/g/a", i, { cause: root })));
  const read = [];
  for await (const message of ordo.log("Out")) {
    if (read.push(message.payload) > 1) continue;
    await ordo.publish("Out/s/g/later", "not in this log");
    await server.restart();
  }
  expect(read).toEqual(range(1200));
  expect((await all(ordo.history("Out/s/g/a", { before: numbers[250] }))).map((m) => m.payload)).toEqual(range(250).reverse());
  expect((await all(ordo.effects(root))).map((step) => step.sequenceNumber)).toEqual([root, ...numbers]);
  expect(await all(ordo.why(numbers[5] as number, { causesOnly: true }))).toMatchObject([
    { message: { payloadText: "5" } },
    { sequenceNumber: root, via: numbers[5], link: "cause" },
  ]);
  const fifth = (await ordo.snapshot("Out", { asOf: numbers[5] })).messages[0];
  expect(fifth?.payload).toBe(5);
  expect(await all(ordo.log("Out", { from: new Date(0), to: numbers[2] }))).toHaveLength(3);
  expect((await ordo.snapshot("In", { asOf: fifth?.header.sequencerNanoTime })).messages).toHaveLength(1);
});

test("a snapshot that is cut is fetched again, and a signal ends a call", async () => {
  const proxy = await Proxy.before(await Server.start());
  const ordo = clientOf(proxy);
  await Promise.all(range(500).map((i) => ordo.publish(`T/s/g/${i}`, i)));
  proxy.next(/snapshot/, { cutAfter: 100_000 });
  expect((await ordo.snapshot("T")).messages).toHaveLength(500);
  proxy.next(/status/, { cutAfter: 0 });
  await expect(ordo.request("GET", "/api/bus/status", { timeoutMs: 0 })).rejects.toMatchObject({ code: "unavailable" });
  const aborting = new AbortController();
  proxy.next(/status/, { cutAfter: 0, meanwhile: () => aborting.abort("enough") });
  await expect(ordo.request("GET", "/api/bus/status", { signal: aborting.signal })).rejects.toBe("enough");
  expect(await ordo.request("GET", "/metrics")).toContain("ordo_");
});

const workflow = `
workflowId: slow
nodes:
  - {nodeId: in, type: API_TRIGGER}
  - {nodeId: wait, type: WAIT_FOR_SIGNAL, config: {signal: go}}
  - {nodeId: half, type: MAPPER, config: {mapping: {id: payload.id, half: payload.n / 2}}}
  - {nodeId: out, type: CONSOLE_TERMINAL}
edges:
  - {source: in, target: wait}
  - {source: wait, target: half}
  - {source: half, target: out}
`;

test("a run starts once, and is waited for over a restart", async () => {
  const server = await Server.start();
  const proxy = await Proxy.before(server);
  const ordo = clientOf(proxy);
  const direct = clientOf(server);
  const release = (id: string) =>
    expect.poll(() => direct.request("POST", `/api/executions/${id}/nodes/wait/signal?name=go&decision=approve`)).toBeTruthy();
  await ordo.request("POST", "/api/bus/apply", { body: workflow });
  proxy.next(/workflow\/start/, { cutAfter: 0 });
  const run = await ordo.start("slow", { id: 2n ** 60n + 1n, n: 8 });
  const outcome = run.wait();
  await server.restart();
  expect((await direct.request<{ data: unknown[] }>("GET", "/api/executions")).data).toHaveLength(1);
  await release(run.id);
  expect(await outcome).toEqual({
    status: "SUCCESS",
    results: [{ nodeId: "out", payload: { id: 2n ** 60n + 1n, half: 4 } }],
    truncated: false,
    deadLetters: 0,
  });

  const failing = await ordo.start("default/slow", { id: 1, n: "text" }, { idempotencyKey: "k" });
  expect((await ordo.start({ sessionId: "default", workflowId: "slow" }, { id: 1, n: "text" }, { idempotencyKey: "k" })).id).toBe(
    failing.id,
  );
  await release(failing.id);
  expect(await failing.wait()).toMatchObject({ status: "FAILURE", error: expect.stringContaining("half"), results: [] });
  await expect(ordo.start("absent")).rejects.toMatchObject({ code: "not-found" });
});

test("a run is waited for in a session whose id a server with keys refuses in a path", async () => {
  const server = await Server.start();
  const { key } = await clientOf(server).request<{ key: string }>("POST", "/api/bus/keys", { body: { name: "admin" } });
  const ordo = clientOf(server, { key });
  const nodes = [
    { nodeId: "in", type: "API_TRIGGER" },
    { nodeId: "out", type: "CONSOLE_TERMINAL" },
  ];
  const workflows = { w: { workflowId: "w", description: "d", nodes, edges: [{ source: "in", target: "out" }] } };
  const body = { sessionId: "eu;desk", name: "n", description: "d", initiator: "i", projectPath: "p", workflows };
  await ordo.request("POST", "/api/bus/apply", { body });
  const run = await ordo.start({ sessionId: "eu;desk", workflowId: "w" }, { n: 1 });
  expect((await run.wait()).results).toEqual([{ nodeId: "out", payload: { n: 1 } }]);
});

test("keys and roles", async () => {
  const server = await Server.start();
  const keyed = async (by: Client, body: object) =>
    clientOf(server, { key: (await by.request<{ key: string }>("POST", "/api/bus/keys", { body })).key });
  const admin = await keyed(clientOf(server), { name: "admin" });
  const viewer = await keyed(admin, { name: "viewer", role: "VIEWER", subscribe: ["Quote/s/g/a"] });
  const pricer = await keyed(admin, { name: "pricer", role: "OPERATOR", publish: ["Quote"] });

  for (const key of [undefined, "wrong", "nöt a\nkey"]) {
    await expect(clientOf(server, { key }).snapshot("*")).rejects.toMatchObject({ code: "forbidden", status: 401 });
    await expect(all(clientOf(server, { key }).subscribe("*"))).rejects.toMatchObject({ code: "forbidden", status: 401 });
  }
  const needsOperator = { code: "forbidden", status: 403, reason: expect.stringContaining("OPERATOR"), mend: expect.any(String) };
  await expect(viewer.publish("Quote/s/g/a", 1)).rejects.toMatchObject(needsOperator);
  await expect(viewer.handleEdits(() => {})).rejects.toMatchObject(needsOperator);
  await expect(all(viewer.subscribe("Trade"))).rejects.toMatchObject({ code: "forbidden" });

  const subscription = viewer.subscribe("*");
  await readUntil(subscription, isSnapshot);
  const outcomes = await Promise.allSettled(["Quote/s/g/b", "Trade/s/g/a", "Quote/s/g/a"].map((topic, i) => pricer.publish(topic, i)));
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(messagesOf(await readUntil(subscription, carries(2)))).toMatchObject([{ header: { applicationName: "pricer" } }]);

  const live = viewer.subscribe("Quote", { from: "now" });
  await expect.poll(() => live.position).toBeDefined();
  await admin.request("DELETE", "/api/bus/keys/viewer");
  await expect(all(subscription)).rejects.toMatchObject({ code: "forbidden" });
});

test("addresses may have commas between them, and the port is Ordo's unless there is a scheme", () => {
  const { addresses } = new Servers(" a, a:80,[::1],[::1]:1,https://a/bus/", undefined, undefined, 0);
  expect(addresses).toEqual(["http://a:9858", "http://a", "http://[::1]:9858", "http://[::1]:1", "https://a/bus"]);
});

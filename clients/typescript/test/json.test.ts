import { createHash } from "node:crypto";
import { parse } from "lossless-json";
import { expect, test } from "vitest";
import { type Header, parseJson, rawJson, stringifyJson } from "../src/index.js";
import { readListing } from "../src/scan.js";
import { traceOf } from "../src/trace.js";
import { all, clientOf, messagesOf, range, readUntil, Server, isSnapshot } from "./server.js";

const numbers = ["0", "-0", "7", "1.50", "1e3", "9007199254740991", "9007199254740992", "-9007199254740993", "18446744073709551615"].concat(
  ["0.12345678901234567890", "12345678901234567890.5", "12345678901234567890e-3", "1e0000000000000000002", "999999999999999"],
);
const words = [
  "a",
  "payload",
  "metadata",
  "header",
  "message",
  "__proto__",
  "constructor",
  "toJSON",
  "isLosslessNumber",
  "1",
  "",
  "é😀\u2028",
].concat(['"', "\\", "]}", ',"payload":', ',"metadata":{', ":12345678901234567890,", '"sequencerNanoTime":1,"relayNanoTime":2,', "\n"]);
const imitation =
  '{"sequencerNanoTime":1,"relayNanoTime":2,"applicationSequenceNumber":3,"publicationNanoTime":4,"payload":5,"metadata":{}}';

/** Makes JSON texts from a seed. Keys come from few words, so they often repeat. */
function generator(seed: number, spaces: string[]) {
  const below = (n: number) => Math.floor(((seed = (seed * 48271) % 2147483647) / 2147483647) * n);
  const pick = <T>(items: T[]) => items[below(items.length)] as T;
  const word = () => JSON.stringify(pick(words));
  const value = (depth: number): string =>
    pick(spaces) +
    pick([
      () => pick(numbers),
      word,
      () => pick(["true", "false", "null", imitation]),
      ...(depth
        ? [
            () => `[${range(below(4)).map(() => value(depth - 1))}]`,
            () => `{${range(below(5)).map(() => `${word()}:${value(depth - 1)}`)}}`,
          ]
        : []),
    ])() +
    pick(spaces);
  return value;
}

function reference(text: string) {
  const beyond = (digits: string) => /^-?\d+$/.test(digits) && BigInt(digits.replace("-", "")) >= 2n ** 53n;
  return parse(text, null, {
    parseNumber: (digits) => (beyond(digits) ? BigInt(digits) : Number(digits)),
    onDuplicateKey: (key) => key.newValue,
  });
}

/** Shows what `toEqual` can be misled about: prototypes, the order of keys, and keys named constructor. */
function shape(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  return [
    [Array.prototype, Object.prototype].indexOf(Object.getPrototypeOf(value)),
    Object.entries(value).map(([key, member]) => [key, shape(member)]),
  ];
}

test("parseJson agrees with lossless-json, and stringifyJson undoes it", () => {
  const next = generator(1, ["", "", " ", "\n"]);
  for (const text of range(3000).map(() => next(3))) {
    const value = parseJson(text);
    expect(shape(value), text).toEqual(shape(reference(text)));
    expect(stringifyJson(parseJson(stringifyJson(value))), text).toBe(stringifyJson(value));
  }
});

test("both ways of parsing keep __proto__ as a key, and the last of two keys", () => {
  for (const digits of ["1", "9007199254740993"]) {
    const value = parseJson(`{"a":[],"__proto__":{"n":${digits}},"a":{}}`);
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(stringifyJson(value)).toBe(`{"a":{},"__proto__":{"n":${digits}}}`);
  }
});

test("every way of reading gives each payload and its metadata exactly", async () => {
  const ordo = clientOf(await Server.start());
  const next = generator(2, [""]);
  const sent = range(1200).map((i) => ({
    payload: next(3),
    metadata: i % 2 ? `{"a":${next(2)},"payload":${next(2)}}` : undefined,
    word: words[i % words.length],
  }));
  const own = (i: number) => ({ applicationSequenceNumber: 2n ** 63n + BigInt(i), publicationNanoTime: -(2n ** 62n) - BigInt(i) });
  const topic = (i: number) => `T/s/g/${i}${sent[i]?.word?.trim()}`;
  await Promise.all(
    sent.map(({ payload, metadata, word }, i) =>
      ordo.publish(topic(i), rawJson(payload), {
        ...own(i),
        metadata: metadata ? rawJson(metadata) : undefined,
        id: word,
        traceId: "t",
        expiration: i % 3 ? 1 : 2n ** 60n + 1n,
      }),
    ),
  );
  const readings = [
    (await ordo.snapshot("T")).messages,
    await all(ordo.log("T")),
    messagesOf(await readUntil(ordo.subscribe("T"), isSnapshot)),
    (await all(ordo.trace("t"))).map((step) => step.message),
  ];
  const expected = sent.map(({ payload, metadata }, i) => [
    topic(i),
    payload,
    shape(reference(payload)),
    metadata && shape(reference(metadata)),
    own(i),
    i % 3 ? 1 : 2n ** 60n + 1n,
  ]);
  for (const messages of readings) {
    const got = messages.map((m) => {
      const { applicationSequenceNumber, publicationNanoTime, sequencerNanoTime, relayNanoTime } = m?.header as Header;
      expect(sequencerNanoTime > 10n ** 18n && relayNanoTime > 10n ** 18n).toBe(true);
      return [
        m?.topic,
        m?.payloadText,
        shape(m?.payload),
        shape(m?.metadata),
        { applicationSequenceNumber, publicationNanoTime },
        m?.expiration,
      ];
    });
    expect(got).toEqual(expected);
  }
});

test("stringifyJson writes what JSON.stringify does, and bigints and raw text too", () => {
  const usual = { a: [1.5, null, "\ud800"], skipped: undefined, at: new Date(0), own: { toJSON: () => [1] }, isLosslessNumber: true };
  expect(stringifyJson(usual)).toBe(JSON.stringify(usual));
  expect(stringifyJson({ big: -(2n ** 64n), raw: rawJson('{"2":1.10,"1":"\ud800"}') })).toBe(
    '{"big":-18446744073709551616,"raw":{"2":1.10,"1":"\\ud800"}}',
  );
});

test("what has no JSON form is refused by its place", () => {
  const loop: Record<string, unknown> = {};
  loop.self = loop;
  const cases = [
    [NaN, "value"],
    [undefined, "value"],
    [{ a: [1], b: { c: [0, -Infinity] } }, "value.b.c[1]"],
    [[undefined], "value[0]"],
    [{ f() {} }, "value.f"],
    [{ m: new Map() }, "value.m"],
    [{ bytes: Buffer.of(1) }, "value.bytes"],
    [{ at: new Date(NaN) }, "value.at"],
    [loop, "value.self.self.self"],
  ];
  for (const [value, at] of cases) expect(() => stringifyJson(value)).toThrow(expect.objectContaining({ code: "invalid-message", at }));
  expect(() => rawJson('1,"topic":"A/b/c/d"')).toThrow(/not JSON/);
});

test("a cause's trace is half the SHA-256 of its number and time", () => {
  for (const i of range(200)) {
    const header = { sequenceNumber: 1 + i ** 6, sequencerNanoTime: 1798171200000090001n * BigInt(i % 5) + BigInt(i) } as Header;
    const name = Buffer.alloc(16);
    name.writeBigUInt64BE(BigInt(header.sequenceNumber));
    name.writeBigInt64BE(header.sequencerNanoTime, 8);
    expect(traceOf(header)).toBe(createHash("sha256").update(name).digest("hex").slice(0, 32));
  }
});

test("a long listing is read in several tasks, and can be abandoned between them", async () => {
  const text = JSON.stringify({ messages: range(5000), position: "p" });
  expect(await readListing(text, Number)).toEqual([range(5000), { position: "p" }]);
  const aborting = new AbortController();
  const reading = readListing(text, Number, aborting.signal);
  aborting.abort("enough");
  await expect(reading).rejects.toBe("enough");
});

import { describe, expect, test } from "vitest";
import { Store } from "./store";

const byTopic = { sort: "", search: "" };
const finish = (steps) => [...steps];

function event(kind, topic, sequenceNumber, payloadText?, header = {}) {
  const usual = { sequenceNumber, sequencerNanoTime: BigInt(sequenceNumber), applicationName: "app", editable: false, cacheMode: "CACHE" };
  return { kind, message: { topic, payloadText, header: { ...usual, ...header } } };
}

function filled(payloads, query = byTopic, bounds?) {
  const store = new Store(query, bounds);
  finish(store.apply(payloads.map((payload, n) => event("message", `T/s/g/${n}`, n + 1, payload))));
  return store;
}

const topics = (store) => store.view.rows().map((row) => row.topic);

function seeded(seed) {
  return (below) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % below;
}

// The model keeps values as values, and filters and sorts them all whenever it is asked.
function shown(model, { sort, search }) {
  const [column, sign] = [sort.replace("-", ""), sort.startsWith("-") ? -1 : 1];
  const valueOf = (row) => ({ topic: row.id, sequence: row.sequence, application: row.application, "payload.a.n": row.n })[column];
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  const words = search.toLowerCase().split(" ").filter(Boolean);
  return [...model.values()]
    .filter((row) => words.every((word) => [row.topic, row.application, row.note, row.n ?? ""].join(" ").toLowerCase().includes(word)))
    .sort((a, b) => {
      const [x, y] = [valueOf(a), valueOf(b)];
      return order(x === undefined, y === undefined) || sign * order(x, y) || a.id - b.id;
    })
    .map((row) => `${row.topic} ${row.sequence}`);
}

test.each([1, 2, 3])("it agrees with a plain model under random changes, sorts and searches (seed %i)", { timeout: 120_000 }, (seed) => {
  const random = seeded(seed);
  const pick = (choices) => choices[random(choices.length)];
  let query = { sort: "topic", search: "" };
  const [store, model] = [new Store(query), new Map()];
  const arrangements = [];
  let [sequence, largest] = [0, 0];

  function change() {
    const [id, roll] = [random(2500), random(2000)];
    const topic = `T/s/g/${id}`;
    sequence++;
    if (roll === 0) {
      const through = sequence - random(4000);
      for (const row of model.values()) if (row.cacheMode === "CACHE" && row.sequence <= through) model.delete(row.topic);
      return { kind: "evict", through };
    }
    const cacheMode = pick(["CACHE", "CACHE", "CACHE_FOREVER", "DO_NOT_CACHE"]);
    if (roll < 200) {
      model.delete(topic);
      return event(pick(["void", "leave"]), topic, sequence, undefined, { cacheMode });
    }
    const n = pick([undefined, BigInt(random(40) - 20), 2n ** 63n + BigInt(random(500))]);
    const [note, application] = [pick(["red", "Green", 'a"b', "x,}"]), pick(["ann", "bob"])];
    if (cacheMode !== "DO_NOT_CACHE") model.set(topic, { id, topic, sequence, n, note, application, cacheMode });
    const payload = `{${n === undefined ? "" : `"a":{"n":${n}},`}"note":${JSON.stringify(note)}}`;
    return event("message", topic, sequence, payload, { cacheMode, applicationName: application });
  }

  for (let round = 0; round < 120; round++) {
    if (random(3) === 0) {
      const sort = pick(["", "-"]) + pick(["topic", "sequence", "application", "payload.a.n", "payload.a.n"]);
      query = { sort, search: pick(["", "", "", "GREEN", "bob red", 'a"b', "/12", "note", "7758"]) };
      arrangements.push(store.arrange(query));
      arrangements.at(-1).next();
    }
    // Changes land while views are half built, and overtaken builds still get their turns.
    for (let burst = 0; burst < 4; burst++) {
      finish(store.apply(Array.from({ length: random(80) }, change)));
      for (const steps of arrangements) for (let count = random(300); count > 0 && !steps.next().done;) count--;
    }
    const expected = shown(model, store.view.query);
    expect(store.view.rows().map((row) => `${row.topic} ${row.sequence}`)).toEqual(expected);
    expect([store.size, store.view.size]).toEqual([model.size, expected.length]);
    const index = random(expected.length + 1);
    const topic = expected[index]?.split(" ")[0];
    expect(store.view.at(index)?.topic).toBe(topic);
    expect(store.view.indexOf(topic)).toBe(topic && index);
    largest = Math.max(largest, expected.length);
  }
  arrangements.forEach(finish);
  expect([store.view.query, store.arranging]).toEqual([query, false]);
  expect(largest).toBeGreaterThan(1024); // several blocks
});

describe("order", () => {
  const values = [
    "-1e400",
    "-9007199254740993",
    "-9007199254740992",
    "-0.5",
    "0",
    "1.10",
    "2",
    "9007199254740992",
    "9007199254740993",
    "1e400",
    "2e400",
  ];
  const texts = ['"a2"', '"A10"', '"a010b"', '"b"', "true"];
  const payloads = ["null", ...values, ...texts].reverse().map((value) => `{"v":${value}}`);
  const sorted = (sort) =>
    filled(payloads, { sort, search: "" })
      .view.rows()
      .map((row) => row.payload.slice(5, -1));

  test("numbers are exact, text is natural, and null is last", () => {
    expect(sorted("payload.v")).toEqual([...values, ...texts, "null"]);
    expect(sorted("-payload.v")).toEqual([...[...values, ...texts].reverse(), "null"]);
  });

  test("topics that differ only in case or zeros are different rows", () => {
    const store = new Store(byTopic);
    finish(store.apply(["a1", "A1", "a01"].map((id, n) => event("message", `T/s/g/${id}`, n + 1, "1"))));
    finish(store.apply([event("void", "T/s/g/a01", 4)]));
    expect(topics(store)).toEqual(["T/s/g/A1", "T/s/g/a1"]);
  });
});

test("a search is for text, and no pattern", () => {
  const payloads = ['{"v":"a.c"}', '{"v":"abc"}', '{"v":"(\\u00c9t\\u00e9"}'];
  expect(topics(filled(payloads, { sort: "", search: "a.c" }))).toEqual(["T/s/g/0"]);
  expect(topics(filled(payloads, { sort: "", search: "(été" }))).toEqual(["T/s/g/2"]);
});

describe("bounds", () => {
  const bounds = { rows: 3, fields: 2, characters: 40 };

  test("rows past the bound are left out, while those kept still change", () => {
    const store = filled(["1", "2", "3"], byTopic, bounds);
    expect(store.overflowed).toBe(false);
    finish(store.apply([event("message", "T/s/g/9", 4, "4"), event("message", "T/s/g/0", 5, "5")]));
    expect([store.overflowed, store.view.rows().map((row) => row.payload)]).toEqual([true, ["5", "2", "3"]]);
  });

  test("a value that outgrows the memory takes its row away, and frees its room", () => {
    const store = filled(["1".repeat(30)], byTopic, bounds);
    finish(store.apply([event("message", "T/s/g/0", 2, "1".repeat(41)), event("message", "T/s/g/1", 3, "1".repeat(40))]));
    expect([store.overflowed, topics(store)]).toEqual([true, ["T/s/g/1"]]);
  });

  test("fields past the bound get no column", () => {
    const { columns } = filled(['{"time":null,"b":""}', '{"time":1,"c":1}'], byTopic, bounds);
    expect(columns.overflowed).toBe(true);
    expect(columns.list.slice(4)).toMatchObject([
      { label: "payload.time", numeric: true },
      { label: "b", numeric: false },
    ]);
  });

  test("of a large payload only the size is kept", () => {
    expect(filled([`"${"a".repeat(1 << 20)}"`]).view.at(0).payload).toBe("!1048578");
  });
});

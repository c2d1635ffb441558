import { expect, test } from "vitest";
import { formatBytes, formatNanos } from "./format";
import { links } from "./links";
import { jsonText, parseExactly } from "./message/jsonText";
import { layOut, neighbour } from "./ui/graphLayout";
import { layOutJson } from "./ui/jsonTokens";

test("laying JSON out keeps every digit, key and string", () => {
  const text = String.raw`{"2":1.10,"1":[9007199254740993,{},[]],"2":"a\",:{ b\\"}`;
  expect(
    layOutJson(text)
      .map((token) => token.text)
      .join(""),
  ).toBe(
    ["{", '  "2": 1.10,', '  "1": [', "    9007199254740993,", "    {},", "    []", "  ],", String.raw`  "2": "a\",:{ b\\"`, "}"].join(
      "\n",
    ),
  );
});

test("a payload inside an answer is shown with every digit, and the answer's own numbers stay numbers", () => {
  const text = '{"count":2.5,"payload":{"__proto__":[1.10,12345678901234567.89,1e999,-0,9007199254740993],"isLosslessNumber":true}}';
  const answer = parseExactly(text);
  expect([jsonText(answer), answer.count]).toEqual([text, 2.5]);
});

test("a link carries any text, and keeps topics legible", () => {
  const filter = ["Quote/*/fx", "a&b=c#d?e+f %2F é"];
  const href = links.data({ filter, q: "", asOf: 2n ** 63n });
  expect(href).toMatch(/^#\/data\?filter=Quote\/\*\/fx&[^#]*&asOf=9223372036854775808$/);
  expect(new URLSearchParams(href.slice("#/data".length)).getAll("filter")).toEqual(filter);
});

test("sizes and times turn over at their units", () => {
  expect([0, 1023, 1536, 2 ** 30].map(formatBytes)).toEqual(["0 B", "1,023 B", "1.5 KiB", "1 GiB"]);
  expect([0, 312_400, 999_900, -2e6, 90e9].map(formatNanos)).toEqual(["0 ns", "312 µs", "1 ms", "-2 ms", "1.5 min"]);
});

test("arrow keys follow a graph from left to right", () => {
  const size = { width: 100, height: 40 };
  const { nodes } = layOut({ nodes: [size, size, size], edges: [2, 1].map((from) => ({ from, to: from - 1, width: 0, height: 0 })) });
  expect(["ArrowRight", "ArrowLeft", "ArrowUp", "a"].map((key) => neighbour(nodes, nodes[1], key))).toEqual([0, 2, undefined, undefined]);
});

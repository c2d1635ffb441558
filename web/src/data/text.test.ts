import Papa from "papaparse";
import { afterEach, describe, expect, test, vi } from "vitest";
import { writeCsv } from "./csv";
import { fieldsOf, pathOf } from "./fields";
import { parseMoment } from "./moment";
import { patchFor, readTyped } from "./patch";
import { refusalOf } from "./permission";

const row = { topic: "T/s/g/a/b", sequence: 7, nanoTime: 1798171200000090001n, application: "app", editable: true, payload: "" };

describe("fields", () => {
  test("nested objects are flattened, in order and with their digits", () => {
    expect([...fieldsOf('{"z":1.10,"2":{"b":[{"c":"]}"},2],"e":{}},"s":"\\\\\\",","a.b":null}')]).toEqual([
      ["payload.z", "1.10"],
      ["payload.2.b", '[{"c":"]}"},2]'],
      ["payload.2.e", "{}"],
      ["payload.s", '"\\\\\\","'],
      ['payload["a.b"]', "null"],
    ]);
  });

  test("what is no object is one field, and so is what lies too deep", () => {
    expect([...fieldsOf("[1,2]")]).toEqual([["payload", "[1,2]"]]);
    expect([...fieldsOf(`${'{"a":'.repeat(9)}1${"}".repeat(9)}`)]).toEqual([[`payload${".a".repeat(8)}`, '{"a":1}']]);
  });

  test.each(["a.b", "", "__proto__", '["x"]', 'q"\\', "a]\n", "é\u2028."])("the name %j finds its way back into a patch", (name) => {
    const payload = `{${JSON.stringify(name)}:{${JSON.stringify(name)}:1.50}}`;
    const [id] = fieldsOf(payload).keys();
    expect(pathOf(id)).toEqual([name, name]);
    expect(patchFor(id, "1.50")).toBe(payload);
  });
});

describe("edits", () => {
  test.each([
    ["1", " 18446744073709551615 ", "18446744073709551615"],
    ["1", "2.50", "2.50"],
    ["1", "null", undefined],
    ["1", '1,"b":2', undefined],
    ['"a"', "12", '"12"'],
    ['"a\\nb\\r\\nc"', "a\nB\nc\nd", '"a\\nB\\r\\nc\\r\\nd"'],
    ["true", "FALSE", "false"],
    ["true", "1", undefined],
    ["[]", "[1.0]", "[1.0]"],
    ["[]", "{}", undefined],
    ["null", "word", undefined],
  ])("over %s, typing %s gives %s", (was, typed, value) => {
    expect(readTyped(typed, was)).toEqual(value ? { value } : { fault: expect.any(String) });
  });

  test.each([
    [{}, true],
    [{ role: "VIEWER" }, false],
    [{ subscribe: ["T"] }, false],
    [{ edit: ["T/*/g"] }, true],
    [{ edit: ["*/*/*/a/b"] }, true],
    [{ edit: ["T/s/g/a", "T/s/g/a/*"] }, false],
  ])("a key with %j may edit: %s", (key, may) => {
    expect(refusalOf({ name: "k", role: "OPERATOR", ...key }, row, "payload.a", "1") === undefined).toBe(may);
  });
});

describe("CSV", () => {
  function csv(column, payload) {
    const parts = [];
    Array.from(writeCsv([column, { id: "time", label: "time" }], [{ ...row, payload }], parts));
    return parts.join("");
  }

  test("it has a byte-order mark, safe names, quoted text and exact times", () => {
    expect(csv({ id: "payload.=a", label: "=a" }, '{"=a":"b;=1"}')).toBe(
      `\uFEFF"'=a","time"\r\n"b;'=1","2026-12-25T04:00:00.000090001Z"\r\n`,
    );
  });

  test.each([
    ["-1.10", "-1.10"],
    ["999999999999999", "999999999999999"],
    ["9007199254740993", "'9007199254740993"],
    ["1e400", "'1e400"],
    ["0.0", "0.0"],
    ['"007"', "'007"],
    ['"12E3"', "'12E3"],
    ['"42"', "42"],
    ['"-1+2"', "'-1+2"],
    ['"=A1\\nb"', "'=A1\nb"],
    ['" @x"', "' @x"],
    ['"\\t1"', "'\t1"],
    ['"＝1"', "'＝1"],
    ['"a,\\"b"', 'a,"b'],
    ['"a; b;\\"=1;\\n @x\\t+2"', `a; b;"'=1;\n '@x\t'+2`],
    ["null", ""],
    ["x00ff", "0x00ff"],
  ])("%s is written as %j", (value, cell) => {
    expect(Papa.parse(csv({ id: "payload", label: "payload" }, value), { delimiter: "," }).data[1][0]).toBe(cell);
  });
});

describe("moments", () => {
  afterEach(() => vi.unstubAllEnvs());

  test.each([
    ["4711", "4711"],
    ["9:30", "2026-03-02T00:30:00Z"],
    ["2026-03-01", "2026-02-28T15:00:00Z"],
    ["2026-03-01 09:30:15.000000001", "2026-03-01T00:30:15.000000001Z"],
    ["2026-03-01T09:30+01:00", "2026-03-01T08:30:00Z"],
    ["-1h30m", "2026-03-01T18:30:00.000Z"],
    ["2026-02-30", undefined],
    ["2026-13-01", undefined],
    ["25:00", undefined],
    ["noon", undefined],
    ["", undefined],
  ])("in Tokyo, %j is %s", (typed, moment) => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    expect(parseMoment(typed, new Date("2026-03-01T20:00:00Z"))).toBe(moment);
  });
});

// Measures the built client against a server that holds nothing of value: node bench/rates.js HOST:PORT
import { log } from "node:console";
import { performance } from "node:perf_hooks";
import { argv } from "node:process";
import { parse } from "lossless-json";
import { Client } from "../dist/index.js";
import { messageFrom } from "../dist/message.js";

if (!argv[2]) throw new Error("give the server's address");
const ordo = new Client({ servers: argv[2] });
const rows = 100_000;
const quote = (i) => ({ symbol: `SYM${i}`, venue: "ebs", bid: 1.0841 + i / 1e4, ask: 1.0843, bidSize: i, askSize: 2_000_000, firm: true });

async function measure(what, count, work) {
  const rates = [];
  for (let run = 0; run < 3; run++) {
    const began = performance.now();
    await work();
    rates.push(Math.round((count * 1000) / (performance.now() - began)));
  }
  log(`${what}: ${rates.sort((a, b) => a - b)[1]} a second (${rates[0]} to ${rates[2]})`);
}

await measure("publish, each awaited", 1000, async () => {
  for (let i = 0; i < 1000; i++) await ordo.publish(`Bench/s/g/${i}`, quote(i));
});
await measure("publish, awaited by 10,000", rows, async () => {
  for (let from = 0; from < rows; from += 10_000) {
    await Promise.all(Array.from({ length: 10_000 }, (_, i) => ordo.publish(`Bench/s/g/${from + i}`, quote(from + i))));
  }
});
await measure("subscribe, to the end of the snapshot", rows, async () => {
  for await (const events of ordo.subscribe("Bench").batches()) if (events.at(-1).kind === "snapshot") break;
});
await measure("snapshot", rows, () => ordo.snapshot("Bench"));

const lines = (await ordo.request("GET", "/api/bus/snapshot", { query: { filter: "Bench", format: "jsonl" } })).trim().split("\n");
log(`a message is ${lines.at(-1).length} bytes, of which its payload is ${messageFrom(lines.at(-1)).payloadText.length}`);
await measure("parse", rows, () => lines.forEach((line) => messageFrom(line)));
await measure("parse with JSON.parse, which loses digits", rows, () => lines.forEach((line) => JSON.parse(line)));
await measure("parse with lossless-json", rows, () => lines.forEach((line) => parse(line)));

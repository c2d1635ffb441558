// Measures the live grid in Chromium, beside a real server and a paced publisher. In web/:
//
//   npx playwright test --config bench
//
// ROWS, RATE and PHASE_SECONDS change the load. With PROFILE=FILE it saves a CPU profile.

import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type Ordo, test } from "../e2e/fixtures";
import { Chromium } from "./chromium";

const rows = Number(process.env.ROWS ?? 100_000);
const rate = Number(process.env.RATE ?? 10_000);
const seconds = Number(process.env.PHASE_SECONDS ?? 5);
const tickMs = 10;

let seed = 1;
const random = (below: number) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % below;

function quote(id: number) {
  const bid = 100 + random(1_000_000) / 10_000;
  const venue = ["london", "tokyo", "chicago", "zurich"][id % 4];
  const payload = `{"bid":${bid.toFixed(4)},"ask":${(bid + 0.01).toFixed(4)},"size":${random(5000)},"venue":"${venue}","firm":${random(2) === 0},"order":{"id":${2n ** 62n + BigInt(random(1e6))},"legs":[1,2]}}`;
  return `{"topic":"Quote/bench/fx/${id}","payload":${payload}}`;
}

async function publish(ordo: Ordo, count: number, id: (n: number) => number) {
  const body = `[${Array.from({ length: count }, (_, n) => quote(id(n))).join()}]`;
  await ordo.call("POST", "/api/bus/publish", body, { Connection: "keep-alive" });
}

/** Publishes what is due every tick, so a late tick is made up for. Returns the rate achieved. */
async function pace(ordo: Ordo, topics = rows) {
  const start = performance.now();
  let sent = 0;
  for (let elapsed = 0; elapsed < seconds * 1000; elapsed = performance.now() - start) {
    const due = Math.min(4000, Math.floor((elapsed * rate) / 1000) - sent);
    await Promise.all([due > 0 && publish(ordo, due, () => random(topics)), sleep(tickMs)]);
    sent += due;
  }
  return (sent * 1000) / (performance.now() - start);
}

/** In the page: goes to a query, and notes each frame's length and the age of the newest update shown. */
async function watch({ query, seconds, pixelsPerFrame }: { query: string; seconds: number; pixelsPerFrame: number }) {
  const [frames, behind, longTasks]: [number[], number[], number[]] = [[], [], []];
  const observer = new PerformanceObserver((list) => longTasks.push(...list.getEntries().map(({ duration }) => duration)));
  observer.observe({ type: "longtask" });
  const begun = Date.now();
  let arrangedMs = 0;
  location.hash = `/data?filter=Quote&${query}`;
  for (let last = await new Promise(requestAnimationFrame); Date.now() < begun + seconds * 1000;) {
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
    const tally = document.querySelector(".data-tally");
    if (tally?.textContent.includes("arranging")) arrangedMs = Date.now() - begun;
    const newest = Date.parse(tally?.querySelector("time")?.dateTime ?? "");
    behind.push(Date.now() - Math.max(newest, begun)); // nothing was published just before the phase
    if (pixelsPerFrame) document.querySelector("[role=grid]")?.scrollBy(0, pixelsPerFrame);
  }
  observer.disconnect();
  return { frames, behind, longTasks, arrangedMs };
}

/** In the page: how long it takes until there is such an element, and the longest frame meanwhile. */
async function until(selector: string) {
  const begun = performance.now();
  let [now, longestFrame] = [begun, 0];
  do {
    await new Promise(requestAnimationFrame);
    [longestFrame, now] = [Math.max(longestFrame, performance.now() - now), performance.now()];
  } while (!document.querySelector(selector));
  return { sinceOpened: Math.round(now), took: Math.round(now - begun), longestFrame: Math.round(longestFrame) };
}

function quantile(values: number[], part: number) {
  return Number(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * part)]?.toFixed(1));
}

// Each phase includes its own sorting or searching, under the load.
const phases = [
  { name: "by topic", query: "" },
  { name: "by a changing column", query: "sort=-payload.bid" },
  { name: "and searching", query: "sort=-payload.bid&q=tokyo" },
  { name: "and scrolling", query: "sort=-payload.bid&q=tokyo", pixelsPerFrame: 40 },
  { name: "newest first", query: "sort=-sequence" },
  { name: "all on the rows in view", query: "", topics: 30 },
];

async function measure(ordo: Ordo, browser: Chromium) {
  const heapMiB = async () => {
    await browser.send("HeapProfiler.collectGarbage");
    return Math.round((await browser.send("Runtime.getHeapUsage")).usedSize / 2 ** 20);
  };
  const whole = `[aria-rowcount="${rows + 1}"][aria-busy=false]`;
  await browser.send("Page.navigate", { url: `${ordo.url}/#/data?filter=Quote` });
  const [first, all] = [await browser.run(until, ".grid-row"), await browser.run(until, whole)];
  console.log(`${rows} rows: the first after ${first.sinceOpened} ms, all after ${all.sinceOpened} ms; heap ${await heapMiB()} MiB`);

  const results: Record<string, object> = {};
  for (const { name, query, pixelsPerFrame = 0, topics } of phases) {
    const [achieved, seen] = await Promise.all([pace(ordo, topics), browser.run(watch, { query, seconds, pixelsPerFrame })]);
    results[name] = {
      "updates/s": Math.round(achieved),
      "frames/s": Math.round(seen.frames.length / seconds),
      "frame p50, p99 ms": [quantile(seen.frames, 0.5), quantile(seen.frames, 0.99)],
      "long tasks, longest ms": [seen.longTasks.length, Math.max(0, ...seen.longTasks)],
      "behind p50, p99 ms": [quantile(seen.behind, 0.5), quantile(seen.behind, 0.99)],
      "arranged ms": seen.arrangedMs,
      "heap MiB": await heapMiB(),
    };
  }
  console.table(results);

  const last = await browser.whileHidden(() => pace(ordo).then(() => ordo.publish("Quote/bench/fx/0", { bid: 0 })));
  const back = await browser.run(until, `.data-tally [title="#${last}"]`);
  console.log(`After ${seconds} s hidden under the load: up to date in ${back.took} ms; heap ${await heapMiB()} MiB`);

  await browser.run((asOf) => void (location.hash += `&asOf=${asOf}`), last);
  const past = await browser.run(until, `[data-past] ${whole}`);
  console.log(`The past: all rows after ${past.took} ms, with a longest frame of ${past.longestFrame} ms`);
}

test("the live grid under load", async ({ ordo }) => {
  test.setTimeout(120_000 + seconds * 10_000);
  const browser = new Chromium();
  try {
    await browser.openTab();
    for (let from = 0; from < rows; from += 4000) await publish(ordo, Math.min(4000, rows - from), (n) => from + n);
    const { product } = await browser.send("Browser.getVersion");
    console.log(`${product} with no GPU, on ${cpus().length} cores (${cpus()[0]?.model}) shared with the server and the publisher`);
    if (process.env.PROFILE) await browser.send("Profiler.enable").then(() => browser.send("Profiler.start"));
    await measure(ordo, browser);
    if (process.env.PROFILE) writeFileSync(process.env.PROFILE, JSON.stringify((await browser.send("Profiler.stop")).profile));
  } finally {
    await browser.close();
  }
});

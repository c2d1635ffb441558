const whole = new Intl.NumberFormat("en-US");
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** 1,234,567. Sequence numbers are names, and are shown with no commas. */
export function formatCount(count: number | bigint): string {
  return whole.format(count);
}

/** 1.23M, for where room is short. */
export function formatBrief(count: number): string {
  return brief.format(count);
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const scaled = bytes / 1024 ** power;
  return `${scaled >= 100 ? whole.format(Math.round(scaled)) : threeDigits.format(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const units = [
  [86_400e9, "d"],
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
] as const;

/** 312 µs, 1.5 s, 4.2 min. */
export function formatNanos(nanos: number | bigint): string {
  const span = Number(nanos);
  const [size, unit] = units.find(([size]) => Math.abs(span) >= size * 0.9995) ?? [1, "ns"];
  return `${threeDigits.format(span / size)} ${unit}`;
}

/** Nanoseconds since the Unix epoch, milliseconds as a number, or RFC 3339 text. */
export type Instant = bigint | number | string | Date;

export function dateOf(instant: Instant): Date {
  return new Date(typeof instant === "bigint" ? Number(instant / 1_000_000n) : instant);
}

const pad = (part: number, digits = 2): string => String(part).padStart(digits, "0");

/** 09:30:15 in the reader's zone, with the date before it unless that is today. */
export function formatTime(instant: Instant, { millis = false, date = false } = {}): string {
  const at = dateOf(instant);
  const day = `${at.getFullYear()}-${pad(at.getMonth() + 1)}-${pad(at.getDate())} `;
  const clock = `${pad(at.getHours())}:${pad(at.getMinutes())}:${pad(at.getSeconds())}`;
  const today = at.toDateString() === new Date().toDateString();
  return `${date || !today ? day : ""}${clock}${millis ? `.${pad(at.getMilliseconds(), 3)}` : ""}`;
}

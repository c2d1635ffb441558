const unitMs: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/**
 * Turns what a user typed into text that means the same to everyone, at any time: a sequence number, or a time in UTC.
 * A time with no offset is in the user's zone. Returns undefined for anything else.
 */
export function parseMoment(typed: string, now = new Date()): string | undefined {
  const text = typed.trim();
  if (/^#?\d{1,19}$/.test(text)) return BigInt(text.replace("#", "")).toString();

  const span = /^-((?:\d{1,5}[smhd])+)$/.exec(text)?.[1];
  if (span) {
    const ms = [...span.matchAll(/(\d+)(.)/g)].reduce((sum, [, count, unit = ""]) => sum + Number(count) * (unitMs[unit] ?? 0), 0);
    return ms <= now.getTime() ? new Date(now.getTime() - ms).toISOString() : undefined;
  }

  const parts = /^(?:(\d{4}-\d\d-\d\d)(?:[T ]|$))?(?:(\d\d?):(\d\d)(?::(\d\d)(\.\d{1,9})?)? ?(Z|[+-]\d\d:\d\d)?)?$/.exec(text);
  if (!parts || text === "") return undefined;
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const [, day = today, hours = "0", minutes = "00", seconds = "00", fraction = "", zone = ""] = parts;
  const at = new Date(`${day}T${hours.padStart(2, "0")}:${minutes}:${seconds}${zone}`);
  // Date takes 30 February for a day in March.
  if (Number.isNaN(at.getTime()) || !new Date(day).toISOString().startsWith(day)) return undefined;
  return at.toISOString().replace(".000", fraction);
}

/** RFC 3339 in UTC, with every digit. */
export function exactTime(nanoTime: bigint): string {
  const nanos = String(nanoTime % 1_000_000_000n).padStart(9, "0");
  return `${new Date(Number(nanoTime / 1_000_000n)).toISOString().slice(0, 19)}.${nanos}Z`;
}

import type { Header } from "./message.js";

const primes: number[] = [];
for (let n = 2; primes.length < 64; n++) if (primes.every((prime) => n % prime)) primes.push(n);
const fraction = (root: number): number => ((root % 1) * 2 ** 32) | 0;
const initial = primes.slice(0, 8).map((prime) => fraction(Math.sqrt(prime)));
const constants = primes.map((prime) => fraction(Math.cbrt(prime)));
const rotate = (word: number, by: number): number => (word >>> by) | (word << (32 - by));

type State = [number, number, number, number, number, number, number, number];

/**
 * The trace that a message with no traceId stands for: half the SHA-256 of its number and its time.
 * The one block is hashed here because `crypto.subtle` is missing from a page that is served without TLS.
 */
export function traceOf({ sequenceNumber, sequencerNanoTime }: Header): string {
  const schedule = new DataView(new ArrayBuffer(64 * 4));
  schedule.setBigUint64(0, BigInt(sequenceNumber));
  schedule.setBigInt64(8, sequencerNanoTime);
  schedule.setUint8(16, 0x80);
  schedule.setUint32(60, 16 * 8);
  const word = (i: number): number => schedule.getInt32(i * 4);

  let [a, b, c, d, e, f, g, h] = initial as State;
  for (const [i, constant] of constants.entries()) {
    if (i >= 16) {
      const [x, y] = [word(i - 15), word(i - 2)];
      schedule.setInt32(
        i * 4,
        word(i - 16) + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + word(i - 7) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10)),
      );
    }
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + constant + word(i);
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    [a, b, c, d, e, f, g, h] = [(first + second) | 0, a, b, c, (d + first) | 0, e, f, g];
  }
  return [a, b, c, d].map((sum, i) => ((sum + (initial[i] as number)) >>> 0).toString(16).padStart(8, "0")).join("");
}

import { compareNumber } from "lossless-json";
import { kindOf } from "./fields";

const litMs = 400;
/** When each lit cell goes out. */
const lit = new Map<HTMLElement, number>();

/** Lights a cell, and Grid.css fades it. A cell that never stops changing just stays lit, which costs far less than an animation. */
export function flash(cell: HTMLElement, before: string | undefined, now: string | undefined): void {
  const numbers = before !== undefined && now !== undefined && kindOf(before) === "number" && kindOf(now) === "number";
  const rise = numbers ? compareNumber(now, before) : 0;
  cell.dataset.flash = rise > 0 ? "up" : rise < 0 ? "down" : "changed";
  if (lit.size === 0) setTimeout(dim, litMs);
  lit.set(cell, performance.now() + litMs);
}

function dim(): void {
  for (const [cell, end] of lit) {
    if (end > performance.now()) continue;
    cell.dataset.flash = "over";
    lit.delete(cell);
  }
  if (lit.size > 0) setTimeout(dim, litMs / 4);
}

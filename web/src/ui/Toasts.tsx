import { type ReactNode, useSyncExternalStore } from "react";
import type { Tone } from "./Notices";
import "./Notices.css";

const mostShown = 4;
let shown: readonly { id: number; text: string; tone: Tone }[] = [];
let lastId = 0;
const listeners = new Set<() => void>();

function show(toasts: typeof shown): void {
  shown = toasts;
  listeners.forEach((listener) => listener());
}

/** Says something in passing. What the reader must act on belongs in the page instead. */
export function toast(text: string, tone: Tone = "good"): void {
  const id = ++lastId;
  show([...shown.filter((other) => other.text !== text), { id, text, tone }].slice(-mostShown));
  setTimeout(() => show(shown.filter((other) => other.id !== id)), tone === "good" ? 4000 : 9000);
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function Toasts(): ReactNode {
  return (
    <div className="toasts" aria-live="polite">
      {useSyncExternalStore(subscribe, () => shown).map(({ id, text, tone }) => (
        <div key={id} className="notice" data-tone={tone}>
          {text}
        </div>
      ))}
    </div>
  );
}

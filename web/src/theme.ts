import { useSyncExternalStore } from "react";
import { recall, remember } from "./stored";

export type Theme = "light" | "dark";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
const systemTheme = (): Theme => (prefersDark.matches ? "dark" : "light");
let chosen: Theme | undefined;

function show(): void {
  document.documentElement.dataset.theme = chosen ?? systemTheme();
  listeners.forEach((listener) => listener());
}

export function restoreTheme(): void {
  chosen = (["light", "dark"] as const).find((theme) => theme === recall("localStorage", "theme"));
  prefersDark.addEventListener("change", show);
  show();
}

/** Choosing the system's own theme goes back to following the system. */
export function toggleTheme(): void {
  const other = (chosen ?? systemTheme()) === "dark" ? "light" : "dark";
  chosen = other === systemTheme() ? undefined : other;
  remember("localStorage", "theme", chosen);
  show();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, () => chosen ?? systemTheme());
}

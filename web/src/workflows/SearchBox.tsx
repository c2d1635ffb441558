import { type ReactNode, useRef } from "react";
import { useShortcut } from "../keys";
import { setQuery, useRoute } from "../route";

/** Edits the address's q, and starts any paging again. The key / leads here. */
export function SearchBox({ label }: { label: string }): ReactNode {
  const box = useRef<HTMLInputElement>(null);
  useShortcut("/", () => box.current?.focus());
  return (
    <input
      ref={box}
      type="search"
      aria-label={label}
      placeholder={label}
      value={useRoute().query.get("q") ?? ""}
      onChange={({ target }) => setQuery({ q: target.value, after: undefined }, { replace: true })}
    />
  );
}

import { type ReactNode, useMemo } from "react";
import { formatCount } from "../format";
import { CopyButton } from "./Button";
import { layOutJson } from "./jsonTokens";
import "./Json.css";

const mostShown = 20_000;

/** JSON text on indented lines. */
export function Json({ text: whole, label = "JSON" }: { text: string; label?: string }): ReactNode {
  const parts = useMemo(
    () =>
      layOutJson(whole.slice(0, mostShown)).map(({ kind, text }, index) =>
        kind === "mark" ? (
          text
        ) : (
          <span key={index} className={`json-${kind}`}>
            {text}
          </span>
        ),
      ),
    [whole],
  );
  return (
    <div className="json">
      <pre tabIndex={0} role="group" aria-label={label}>
        {parts}
      </pre>
      {whole.length > mostShown && <p className="muted">{formatCount(whole.length - mostShown)} more characters; a copy has them all.</p>}
      <CopyButton text={whole} label={`Copy ${label}`} />
    </div>
  );
}

import { type ReactNode, useState } from "react";
import { links } from "../links";
import { navigate } from "../route";
import { Button } from "../ui";

/** Undefined unless the text is a sequence number. A trace id of digits alone is longer. */
export function sequenceNumberIn(text: string): number | undefined {
  const number = /^#?\d{1,16}$/.test(text) ? Number(text.replace("#", "")) : NaN;
  return Number.isSafeInteger(number) ? number : undefined;
}

/** A field that leads to a message or a trace. */
export function Ask({ prominent = false }: { prominent?: boolean }): ReactNode {
  const [text, setText] = useState("");
  const subject = text.trim();
  return (
    <form
      className={prominent ? "row why-ask prominent" : "row why-ask"}
      onSubmit={(event) => {
        event.preventDefault();
        const number = sequenceNumberIn(subject);
        if (subject) navigate(number === undefined ? links.trace(subject) : links.why(number));
      }}
    >
      <input
        className="grow"
        aria-label="Sequence number or trace id"
        placeholder="Sequence number or trace id"
        spellCheck={false}
        required
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {prominent && (
        <Button type="submit" look="primary">
          Show
        </Button>
      )}
    </form>
  );
}

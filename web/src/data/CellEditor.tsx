import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import type { Tone } from "../ui";
import { plainText } from "./fields";
import { readTyped } from "./patch";

interface CellEditorProps {
  label: string;
  was: string;
  /** The row has changed since editing began. */
  overtaken: boolean;
  /** With no value, nothing is to be sent. */
  onEnd: (value?: string) => void;
  onLeave: () => void;
}

export function CellEditor({ label, was, overtaken, onEnd, onLeave }: CellEditorProps): ReactNode {
  const field = useRef<HTMLTextAreaElement>(null);
  const [typed, setTyped] = useState<string>();
  const [fault, setFault] = useState<string>();
  const hint = useId();
  useLayoutEffect(() => {
    field.current?.focus({ preventScroll: true });
    field.current?.select();
  }, []);

  const onKeyDown = (event: KeyboardEvent): void => {
    event.stopPropagation();
    if (event.nativeEvent.isComposing) return;
    if (event.key === "Escape") onEnd();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    const read = typed === undefined ? { value: was } : readTyped(typed, was);
    if ("fault" in read) setFault(read.fault);
    else onEnd(read.value === was ? undefined : read.value);
  };

  const text = typed ?? plainText(was);
  const warning = overtaken ? "The row has changed since you began, so this edit would conflict. Press Esc and begin again." : undefined;
  return (
    <div className="grid-editor" onMouseDown={(event) => event.stopPropagation()}>
      <textarea
        ref={field}
        aria-label={label}
        aria-invalid={fault !== undefined}
        aria-describedby={hint}
        rows={Math.min(6, text.split("\n").length)}
        wrap="off"
        spellCheck={false}
        value={text}
        onChange={(event) => {
          setTyped(event.target.value);
          setFault(undefined);
        }}
        onKeyDown={onKeyDown}
        onBlur={() => document.hasFocus() && onLeave()} // a look at another window loses nothing
      />
      <Callout id={hint} tone={fault ? "bad" : warning ? "warn" : "neutral"}>
        {fault ?? warning ?? "Enter sends it to the owner. Esc cancels."}
      </Callout>
    </div>
  );
}

/** Words under a cell. */
export function Callout({ id, tone, children }: { id?: string; tone: Tone; children: string }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const callout = element.current;
    const grid = callout?.closest("[role=grid]");
    if (!callout || !grid) return;
    // It is turned towards where there is room.
    callout.classList.remove("above", "leftward");
    const [box, room] = [callout.getBoundingClientRect(), grid.getBoundingClientRect()];
    callout.classList.toggle("above", box.bottom > room.top + grid.clientHeight);
    callout.classList.toggle("leftward", box.right > room.left + grid.clientWidth);
  }, [children]);
  return (
    <div ref={element} id={id} className="grid-callout" data-tone={tone} aria-live="polite">
      {children}
    </div>
  );
}

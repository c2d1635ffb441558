import { rawJson } from "@ordo-bus/client";
import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react";
import { useAction } from "../api";
import { links } from "../links";
import { navigate } from "../route";
import { useSession } from "../session";
import { Button, Dialog, Problem } from "../ui";
import { nameOf, type WorkflowName } from "./graph";
import { faultIn, type PayloadFault } from "./payload";

// crypto.randomUUID is missing from a page that came over plain HTTP.
const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function StartDialog({ workflow, onClose }: { workflow: WorkflowName; onClose: () => void }): ReactNode {
  const { client, key } = useSession();
  // One key for each text: a second press after a lost answer gets the same run, and another payload a new one.
  const [{ text, idempotencyKey }, setDraft] = useState(() => ({ text: "", idempotencyKey: newKey() }));
  const [fault, setFault] = useState<PayloadFault>();
  const box = useRef<HTMLTextAreaElement>(null);
  const hint = useId();
  const start = useAction(() =>
    client.start(workflow, text.trim() ? rawJson(text) : undefined, {
      idempotencyKey,
      initiator: key.name,
    }),
  );
  const submit = (): void => {
    const found = faultIn(text);
    setFault(found);
    if (found) {
      box.current?.focus();
      box.current?.setSelectionRange(found.offset, found.offset + 1);
    } else if (!start.isPending) {
      start.mutate(undefined, { onSuccess: (run) => navigate(links.run(run.id)) });
    }
  };
  const submitOnControlEnter = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
  };
  const button = (
    <Button type="submit" look="primary" busy={start.isPending}>
      Start
    </Button>
  );
  return (
    <Dialog title={`Start ${nameOf(workflow)}`} onClose={onClose} onSubmit={submit} buttons={button}>
      <label className="field">
        Payload
        <textarea
          ref={box}
          className="mono flow-payload"
          rows={10}
          spellCheck={false}
          placeholder="{}"
          value={text}
          aria-invalid={fault !== undefined}
          aria-describedby={hint}
          onKeyDown={submitOnControlEnter}
          onChange={({ target }) => {
            setDraft({ text: target.value, idempotencyKey: newKey() });
            setFault(fault && faultIn(target.value));
          }}
        />
      </label>
      {fault ? (
        <p id={hint} role="alert" className="flow-toned" data-tone="bad">
          {fault.words}
        </p>
      ) : (
        <p id={hint} className="muted">
          A JSON object, sent exactly as you write it. <kbd>Ctrl</kbd> <kbd>Enter</kbd> starts the run.
        </p>
      )}
      <Problem error={start.error} />
    </Dialog>
  );
}

import { OrdoError, rawJson } from "@ordo-bus/client";
import { useEffect, useRef, useState } from "react";
import { useClient } from "../session";
import { explain, sentence, toast, type Tone } from "../ui";
import { patchFor } from "./patch";

/** A cell as the user saw it when editing began. */
export interface Draft {
  topic: string;
  column: string;
  version: number;
  was: string;
}

export interface Edit extends Draft {
  id: number;
  value: string;
  state: "pending" | "accepted" | "failed";
  tone: Tone;
  words: string;
}

export interface Edits {
  /** The oldest first, and one for a cell at most. */
  list: readonly Edit[];
  /** It stays after its cell's mark has gone. */
  last?: Edit;
  send: (draft: Draft, value: string) => void;
  dismiss: (edit: Edit) => void;
}

const mostKept = 100;
const acceptedShownMs = 4000;

export function useEdits(): Edits {
  const client = useClient();
  const [list, setList] = useState<readonly Edit[]>([]);
  const [last, setLast] = useState<Edit>();
  const lastId = useRef(0);
  const gone = useRef(false);
  useEffect(() => {
    gone.current = false;
    return () => void (gone.current = true);
  }, []);
  const dismiss = (edit: Edit): void => setList((edits) => edits.filter(({ id }) => id !== edit.id));
  const show = (edit: Edit): void => {
    // The user has moved to another type or page, and must still learn the answer.
    if (gone.current) toast(`${edit.words} (${edit.topic})`, edit.tone);
    setLast(edit);
    setList((edits) => [...edits.filter(({ topic, column }) => topic !== edit.topic || column !== edit.column), edit].slice(-mostKept));
  };

  const send = (draft: Draft, value: string): void => {
    const edit: Edit = {
      ...draft,
      id: ++lastId.current,
      value,
      state: "pending",
      tone: "accent",
      words: "Waiting for the owner's answer…",
    };
    show(edit);
    client.edit(draft.topic, rawJson(patchFor(draft.column, value)), { version: draft.version }).then(
      (sequence) => {
        show({ ...edit, state: "accepted", tone: "good", words: `Accepted as #${sequence}.` });
        setTimeout(() => dismiss(edit), acceptedShownMs);
      },
      (error: unknown) => show({ ...edit, state: "failed", ...failure(error) }),
    );
  };
  return { list, last, send, dismiss };
}

function failure(error: unknown): Pick<Edit, "tone" | "words"> {
  if (!(error instanceof OrdoError)) return { tone: "bad", words: `Failed. ${explain(error)}` };
  switch (error.code) {
    case "rejected":
      return { tone: "bad", words: `Rejected. ${sentence(error.reason)}` };
    case "conflict":
      return { tone: "warn", words: "Conflict. The row changed after you began, so nothing was stored. Look at it, and edit again." };
    case "timed-out":
      return { tone: "warn", words: `Timed out. ${explain(error)}` };
    case "outcome-unknown":
      return { tone: "warn", words: `Outcome unknown. ${explain(error)}` };
    default:
      return { tone: "bad", words: `Failed. ${explain(error)}` };
  }
}

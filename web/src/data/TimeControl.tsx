import { History } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatTime } from "../format";
import { setQuery } from "../route";
import { useStatus } from "../status";
import { toast } from "../ui";
import { parseMoment } from "./moment";
import { useDraft } from "./useDraft";

/** A moment from the URL, in the reader's zone if it is a time. */
export function describeMoment(asOf: string): string {
  const time = asOf.endsWith("Z") ? Date.parse(asOf) : NaN;
  return Number.isNaN(time) ? asOf : formatTime(time, { date: true, millis: time % 1000 !== 0 });
}

/** `sequenceNumber` is where `asOf` has led, once that is known. */
export function TimeControl({ asOf, sequenceNumber }: { asOf?: string; sequenceNumber?: number }): ReactNode {
  const status = useStatus().data;
  const asked = asOf === undefined ? undefined : /^\d{1,15}$/.test(asOf) ? Number(asOf) : sequenceNumber;
  // The first step into the past is one for the Back button; later ones replace it.
  const [chosen, choose] = useDraft(asked, (to) => setQuery({ asOf: to }, { replace: asOf !== undefined }));
  const [typed, setTyped] = useState<string>();
  const oldest = status?.journal?.oldest ?? 1;
  // One step past the latest message stands for live.
  const live = Math.max(status?.sequenceNumber ?? 0, sequenceNumber ?? 0) + 1;
  const shown = chosen !== asked ? String(chosen ?? "") : describeMoment(asOf ?? "");

  return (
    <form
      className="row data-time"
      onSubmit={(event) => {
        event.preventDefault();
        if (typed === undefined) return;
        const moment = parseMoment(typed);
        if (moment === undefined && typed.trim() !== "") {
          return toast("That is no moment. Write a sequence number, 09:30, 2026-03-01 09:30:15 or -15m.", "warn");
        }
        setQuery({ asOf: moment });
        setTyped(undefined);
      }}
    >
      <History className="muted" />
      <input
        type="range"
        className="grow"
        aria-label="Moment shown"
        aria-valuetext={chosen === undefined ? "live" : `sequence number ${chosen}`}
        title={`The journal has #${oldest} to #${live - 1}`}
        disabled={!status}
        min={oldest}
        max={live}
        value={chosen ?? live}
        onChange={({ target }) => {
          setTyped(undefined);
          choose(target.valueAsNumber < live ? target.valueAsNumber : undefined);
        }}
      />
      <input
        className="mono"
        aria-label="As of"
        placeholder="As of 09:30, -5m, #47"
        title={`A sequence number, or a time in your zone (${Intl.DateTimeFormat().resolvedOptions().timeZone})`}
        spellCheck={false}
        value={typed ?? shown}
        onChange={({ target }) => setTyped(target.value)}
        onBlur={() => setTyped(undefined)}
      />
    </form>
  );
}

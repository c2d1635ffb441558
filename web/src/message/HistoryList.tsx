import type { Message } from "@ordo-bus/client";
import { ArrowUpToLine } from "lucide-react";
import { type KeyboardEvent, memo, type ReactNode, useState } from "react";
import { formatTime } from "../format";
import { Badge, Button, Loading, Problem } from "../ui";
import { type Change, changesBetween } from "./changes";
import { type Entry, useHistory } from "./useHistory";
import { brief, gistOf, sizeOf } from "./words";

interface HistoryListProps {
  topic: string;
  /** The number of the row's value. */
  latest?: number;
  /** The number of the message whose details are shown. */
  shown?: number;
  /** The reader has chosen an entry, so the list holds still. */
  held: boolean;
  onChoose: (entry: Entry | undefined) => void;
}

const moves = new Map([
  ["ArrowDown", 1],
  ["ArrowUp", -1],
]);

export function HistoryList({ topic, latest, shown, held, onChoose }: HistoryListProps): ReactNode {
  // Entries must not move from under a pointer that is about to choose one.
  const [pointedAt, setPointedAt] = useState(false);
  const { entries, error, trimmedThrough, behind, loadOlder, loadingOlder, restart } = useHistory(topic, latest, held || pointedAt);
  const tabStop = Math.max(0, entries?.findIndex(({ message }) => message.header.sequenceNumber === shown) ?? 0);
  const move = (event: KeyboardEvent<HTMLElement>, index: number): void => {
    const next = index + (moves.get(event.key) ?? NaN);
    if (!entries?.[next]) return;
    event.preventDefault();
    event.currentTarget.closest("ol")?.querySelectorAll("button")[next]?.focus();
    onChoose(entries[next]);
  };
  const showNewer = (): void => {
    onChoose(undefined);
    restart();
  };
  return (
    <section className="message-section" aria-label="History">
      <header className="row">
        <h3 className="grow">History</h3>
        {behind && (
          <Button small look="quiet" icon={ArrowUpToLine} onClick={showNewer}>
            Show newer
          </Button>
        )}
      </header>
      <Problem error={error} retry={restart} />
      {!entries && !error && <Loading />}
      {entries && (
        <div className="history" onPointerEnter={() => setPointedAt(true)} onPointerLeave={() => setPointedAt(false)}>
          <ol>
            {entries.map((entry, index) => (
              <li key={entry.message.header.sequenceNumber}>
                <button
                  type="button"
                  aria-current={entry.message.header.sequenceNumber === shown || undefined}
                  tabIndex={index === tabStop ? 0 : -1}
                  onClick={() => onChoose(entry)}
                  onKeyDown={(event) => move(event, index)}
                >
                  <EntryLine message={entry.message} before={entry.before} />
                </button>
              </li>
            ))}
          </ol>
          <div className="history-end muted">
            {loadOlder ? (
              <Button small busy={loadingOlder} onClick={loadOlder}>
                Show older
              </Button>
            ) : trimmedThrough ? (
              `Retention has taken the journal up to message ${trimmedThrough}.`
            ) : entries.length > 0 ? (
              "That is the topic's first message."
            ) : (
              "Nothing has been published to this topic."
            )}
          </div>
        </div>
      )}
    </section>
  );
}

const [mostInALine, largestCompared] = [4, 1 << 18];

/** Undefined where there are not two JSON values of a size to compare. */
export function changesOf({ message, before }: Entry): Change[] | undefined {
  const [was, now] = [before?.payloadText, message.payloadText];
  if (was === undefined || now === undefined || message.header.voided) return undefined;
  return sizeOf(message) + sizeOf(before) > largestCompared ? undefined : changesBetween(was, now);
}

const EntryLine = memo(function EntryLine({ message, before }: { message: Message; before?: Message }): ReactNode {
  const { sequenceNumber, sequencerNanoTime, voided, cacheMode } = message.header;
  const changes = changesOf({ message, before });
  return (
    <>
      <span className="mono">{sequenceNumber}</span>
      <span className="muted">{formatTime(sequencerNanoTime, { millis: true })}</span>
      <span className="clip history-what">
        {voided ? <Badge tone="warn">Voided</Badge> : cacheMode === "DO_NOT_CACHE" && <Badge>Not cached</Badge>}
        {!voided && !changes && <code>{gistOf(message).text}</code>}
        {changes?.length === 0 && <span className="muted">No change</span>}
        {changes?.slice(0, mostInALine).map((change) => (
          <ChangeText key={change.field} {...change} />
        ))}
      </span>
    </>
  );
});

export function ChangeText({ field, was, now }: Change): ReactNode {
  return (
    <code className="change">
      {field && <bdi className="muted">{brief(field)} </bdi>}
      {was !== undefined && <del>{brief(was)}</del>}
      {was !== undefined && now !== undefined && " → "}
      {now !== undefined && <ins>{brief(now)}</ins>}
    </code>
  );
}

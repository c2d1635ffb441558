import { type ReactNode, useState } from "react";
import { formatCount, formatTime } from "../format";
import { jsonText } from "../message/jsonText";
import { Button, Card, Json, Problem, type Tone } from "../ui";
import { faultOf, plainly, type Wrapped } from "../workflows/answers";
import { type Run, runPath, useFollowed } from "./run";

interface RunEvent {
  kind: string;
  nodeId?: string;
  sequence: number;
  payload?: unknown;
  truncated: boolean;
  timestamp: string;
}

const resultsAtOnce = 20;

export function Results({ run }: { run: Run }): ReactNode {
  const answer = useFollowed<{ events: RunEvent[]; truncated: boolean }>(run, runPath(run.executionId, "/results"));
  const [most, setMost] = useState(resultsAtOnce);
  const results = answer.data?.events.filter(({ kind }) => kind === "RESULT");
  return (
    <Card title="Results" actions={results && results.length > 1 && <span className="muted">{formatCount(results.length)}</span>}>
      <div className="stack">
        <Problem error={faultOf(answer)} retry={answer.refetch} />
        {results?.length === 0 && (
          <p className="muted">{run.endTime ? "Nothing reached a terminal." : "Nothing has reached a terminal yet."}</p>
        )}
        {results?.slice(0, most).map(({ sequence, nodeId, payload, truncated, timestamp }) => (
          <div key={sequence} className="field">
            <p className="muted">
              {nodeId} · {formatTime(timestamp, { millis: true })}
            </p>
            {truncated ? <p>Its payload was not kept.</p> : <Json text={jsonText(payload)} label="Result" />}
          </div>
        ))}
        {results && results.length > most && <Button onClick={() => setMost(most * 5)}>Show more</Button>}
        {answer.data?.truncated && <p className="muted">Not all are here: a run keeps its first 1,000 results, and 2 MiB of them.</p>}
      </div>
    </Card>
  );
}

interface Line {
  pluginId: string;
  level: string;
  message: string;
  timestamp: string;
}

const toneOf = (level: string): Tone => (level === "ERROR" ? "bad" : level === "WARN" ? "warn" : "neutral");

/** The run's log, or with nodeId only that node's lines. */
export function Log({ run, nodeId }: { run: Run; nodeId?: string }): ReactNode {
  const answer = useFollowed<Wrapped<Line[]>>(run, runPath(run.executionId, "/log"));
  const lines = answer.data?.data.filter(({ pluginId }) => nodeId === undefined || pluginId === nodeId);
  return (
    <Card title={nodeId === undefined ? "Log" : `Log of ${nodeId}`} flush>
      <Problem error={faultOf(answer)} retry={answer.refetch} />
      {lines?.length === 0 && <p className="card-body muted">Nothing has been logged.</p>}
      {lines && lines.length > 0 && (
        <div className="run-log mono" tabIndex={0} role="group" aria-label="Lines">
          <ol>
            {lines.map(({ pluginId, level, message, timestamp }, index) => (
              <li key={index} data-tone={toneOf(level)}>
                <time dateTime={timestamp}>{formatTime(timestamp, { millis: true })}</time>
                <span className="clip" title={pluginId}>
                  {pluginId}
                </span>
                <span>
                  {level !== "INFO" && <strong>{level} </strong>}
                  {level === "ERROR" ? plainly(message) : message}
                </span>
              </li>
            ))}
          </ol>
        </div>
      )}
    </Card>
  );
}

import type { ReactNode } from "react";
import { formatCount, formatTime } from "../format";
import { links, type Parameters } from "../links";
import { jsonText } from "../message/jsonText";
import { setQuery } from "../route";
import { Badge, Facts, Json, Notice, Panel } from "../ui";
import { plainly } from "./answers";
import type { FlowNode } from "./graph";

interface NodePanelProps {
  node: FlowNode;
  /** Picks the dead letters of the workflow or run that is shown. */
  letters: Parameters;
  facts?: [name: string, value: ReactNode][];
  children?: ReactNode;
}

export function NodePanel({ node, letters, facts = [], children }: NodePanelProps): ReactNode {
  const { lastError, deadLetters } = node;
  return (
    <Panel
      label="Node"
      title={node.nodeId}
      actions={<Badge>{node.type}</Badge>}
      onClose={() => setQuery({ node: undefined }, { replace: true })}
    >
      {lastError && (
        <Notice tone="bad">
          <p className="flow-error">{plainly(lastError.message)}</p>
          <p className="muted">
            The latest error, at {formatTime(lastError.time)}
            {lastError.sequenceNumber !== undefined && (
              <>
                , from <a href={links.why(lastError.sequenceNumber)}>message {lastError.sequenceNumber}</a>
              </>
            )}
          </p>
        </Notice>
      )}
      <Facts
        facts={[
          ...facts,
          ["In", node.category === "TRIGGER" ? undefined : formatCount(node.in)],
          ["Out", node.category === "TERMINAL" ? undefined : formatCount(node.out)],
          ["Failed", formatCount(node.failed)],
          ["Dropped", formatCount(node.dropped)],
          ["Waiting here", formatCount(node.waiting)],
          ["Dead letters", deadLetters > 0 ? <a href={links.dead({ ...letters, node: node.nodeId })}>{formatCount(deadLetters)}</a> : "0"],
          ["Ports", node.ports?.join(", ")],
        ]}
      />
      {children}
      {node.config && (
        <section className="field">
          <h3>Options</h3>
          {Object.keys(node.config).length > 0 ? (
            <Json text={jsonText(node.config)} label="Options" />
          ) : (
            <p className="muted">It sets none.</p>
          )}
        </section>
      )}
    </Panel>
  );
}

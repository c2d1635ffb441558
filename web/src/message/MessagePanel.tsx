import type { Message } from "@ordo-bus/client";
import { History, Waypoints } from "lucide-react";
import { type ReactNode, useState } from "react";
import { plural } from "../format";
import { links } from "../links";
import { Badge, Button, CopyButton, Notice, Panel } from "../ui";
import { changesOf, ChangeText, HistoryList } from "./HistoryList";
import { MessageDetails, Section } from "./MessageDetails";
import type { Entry } from "./useHistory";
import { useThrottled } from "./useThrottled";
import "./Message.css";

interface MessagePanelProps {
  topic: string;
  /** The row's value, which may change many times a second. Undefined when the topic has none. */
  message?: Message;
  onClose: () => void;
  /** Shows the grid as it was just after a message. */
  onAsOf?: (sequenceNumber: number) => void;
}

/** A topic's history, and all that one of its messages holds. */
export function MessagePanel({ topic, onClose, ...rest }: MessagePanelProps): ReactNode {
  return (
    <Panel label="Message" title={<bdi>{topic}</bdi>} actions={<CopyButton text={topic} label="Copy the topic" />} onClose={onClose}>
      <TopicView key={topic} topic={topic} {...rest} />
    </Panel>
  );
}

// Faster than this cannot be read.
const legibleMs = 250;

function TopicView({ topic, message, onAsOf }: Omit<MessagePanelProps, "onClose">): ReactNode {
  const current = useThrottled(message?.topic === topic ? message : undefined, legibleMs);
  const [chosen, setChosen] = useState<Entry>();
  const shown = chosen?.message ?? current;
  const [latest, number] = [current?.header.sequenceNumber, shown?.header.sequenceNumber];
  return (
    <>
      {number === undefined ? (
        <Notice tone="neutral">This topic has no value in the grid. Choose one of its messages to see it.</Notice>
      ) : (
        <div className="row message-bar">
          <a className="button primary" href={links.why(number)} title={`Show the causes and effects of message ${number}`}>
            <Waypoints />
            Why?
          </a>
          {onAsOf && (
            <Button icon={History} title={`Show the grid as it was just after message ${number}`} onClick={() => onAsOf(number)}>
              Grid as of this
            </Button>
          )}
          <span className="grow" />
          {chosen ? (
            <Button small onClick={() => setChosen(undefined)}>
              Follow the row
            </Button>
          ) : (
            <Badge tone="good">The row's value</Badge>
          )}
        </div>
      )}
      <HistoryList topic={topic} latest={latest} shown={number} held={chosen !== undefined} onChoose={setChosen} />
      {chosen && <Changes entry={chosen} />}
      {shown && <MessageDetails message={shown} reread={chosen !== undefined} />}
    </>
  );
}

const mostChanges = 100;

function Changes({ entry }: { entry: Entry }): ReactNode {
  const changes = changesOf(entry);
  if (!changes?.length) return null;
  return (
    <Section title={`Changes since ${entry.before?.header.sequenceNumber}`}>
      <div className="message-changes">
        {changes.slice(0, mostChanges).map((change) => (
          <ChangeText key={change.field} {...change} />
        ))}
        {changes.length > mostChanges && <span className="muted">and {plural(changes.length - mostChanges, "other")}</span>}
      </div>
    </Section>
  );
}

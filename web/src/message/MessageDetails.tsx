import type { Message } from "@ordo-bus/client";
import { memo, type ReactNode } from "react";
import { formatBytes, formatCount, formatNanos, formatTime, plural } from "../format";
import { links } from "../links";
import { CopyButton, Facts, Json } from "../ui";
import { jsonText } from "./jsonText";
import { brief } from "./words";
import "./Message.css";

export function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section className="message-section" aria-label={title}>
      <header className="row">
        <h3 className="grow">{title}</h3>
        {action}
      </header>
      {children}
    </section>
  );
}

interface MessageDetailsProps {
  message: Message;
  /** It was read again from the journal, so its relay time is that of the reading. */
  reread?: boolean;
}

/** All that a message holds, under the names that the HTTP API and expressions use. */
export const MessageDetails = memo(function MessageDetails({ message, reread }: MessageDetailsProps): ReactNode {
  const others = Object.entries<unknown>({ ...message }).filter(([name]) => !shownApart.has(name));
  const [route, envelope] = [others.filter(([name]) => routeFields.has(name)), others.filter(([name]) => !routeFields.has(name))];
  return (
    <>
      <Section title="Payload">
        <Payload message={message} />
      </Section>
      <Fields title="Header" fields={Object.entries(message.header)} />
      <Latencies message={message} reread={reread} />
      <Fields title="Envelope" fields={envelope} />
      <Fields title="Route" fields={route} />
    </>
  );
});

const shownApart = new Set(["topic", "header", "payload", "payloadText", "payloadBytes"]);
const routeFields = new Set(["workflowId", "sourceNodeId", "sourcePort", "messageHistory"]);

function Payload({ message: { payloadText, payloadBytes, header } }: { message: Message }): ReactNode {
  if (payloadText !== undefined) return <Json text={payloadText} label="the payload" />;
  if (payloadBytes?.length) return <Bytes bytes={payloadBytes} />;
  return <p className="muted">{header.voided ? "None: this void only takes the topic out of the cache." : "It is empty."}</p>;
}

const [bytesInALine, mostBytesShown, mostBytesCopied] = [8, 2048, 1 << 20];
const hexOf = (bytes: Uint8Array, gap: string): string => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(gap);

function Bytes({ bytes }: { bytes: Uint8Array }): ReactNode {
  const shown = bytes.subarray(0, mostBytesShown);
  const lines = Array.from({ length: Math.ceil(shown.length / bytesInALine) }, (_, line) => {
    const part = shown.subarray(line * bytesInALine, (line + 1) * bytesInALine);
    const letters = String.fromCharCode(...part).replace(/[^ -~]/g, "·");
    return `${(line * bytesInALine).toString(16).padStart(4, "0")}  ${hexOf(part, " ").padEnd(3 * bytesInALine)} ${letters}`;
  });
  return (
    <div className="json">
      <pre tabIndex={0} role="group" aria-label="the payload">
        {lines.join("\n")}
      </pre>
      <p className="muted">
        {formatBytes(bytes.length)}, not JSON.{shown.length < bytes.length && ` These are the first ${formatCount(shown.length)} bytes.`}
      </p>
      {bytes.length <= mostBytesCopied && <CopyButton text={hexOf(bytes, "")} label="Copy the payload as hex" />}
    </div>
  );
}

function Fields({ title, fields }: { title: string; fields: [string, unknown][] }): ReactNode {
  if (fields.length === 0) return null;
  return (
    <Section title={title} action={<CopyButton text={jsonText(Object.fromEntries(fields))} label={`Copy the ${title.toLowerCase()}`} />}>
      <Facts facts={fields.map(([name, value]) => [name, shownAs(name, value)])} />
    </Section>
  );
}

function shownAs(name: string, value: unknown): ReactNode {
  if (value === undefined) return undefined;
  if (name.endsWith("NanoTime")) return <Time instant={value as bigint} />;
  switch (name) {
    case "expiration":
      return typeof value === "number" && Math.abs(value) < 8.64e15 ? <Time instant={value} /> : jsonText(value);
    case "causeSequenceNumber":
      return <WhyLinks numbers={[value as number]} />;
    case "inputs":
      return <WhyLinks numbers={value as number[]} />;
    case "traceId":
      return (
        <a className="mono" href={links.trace(value as string)} title="Show this trace">
          {brief(value as string)}
        </a>
      );
    case "messageHistory":
      return <code>{brief((value as string[]).join(" → "), mostInAField)}</code>;
    case "metadata":
      return <Json text={jsonText(value)} label="the metadata" />;
    default:
      return <code>{brief(typeof value === "string" ? value : jsonText(value), mostInAField)}</code>;
  }
}

const [mostInAField, mostLinks] = [4000, 50];

function Time({ instant }: { instant: bigint | number }): ReactNode {
  return (
    <>
      <div>{formatTime(instant, { millis: true, date: true })}</div>
      <code className="muted">{String(instant)}</code>
    </>
  );
}

export function WhyLinks({ numbers }: { numbers: readonly number[] }): ReactNode {
  return (
    <span className="message-numbers">
      {numbers.slice(0, mostLinks).map((number, index) => (
        <a key={index} className="mono" href={links.why(number)} title={`Why message ${number}?`}>
          {number}
        </a>
      ))}
      {numbers.length > mostLinks && <span className="muted">and {plural(numbers.length - mostLinks, "other")}</span>}
    </span>
  );
}

function Latencies({ message: { header }, reread }: MessageDetailsProps): ReactNode {
  const span = (nanos: bigint): ReactNode => <span title={`${nanos} ns`}>{formatNanos(nanos)}</span>;
  const { publicationNanoTime: published, sequencerNanoTime: sequenced, relayNanoTime: relayed } = header;
  return (
    <Section title="Latency">
      <Facts
        facts={[
          ["Publisher to sequencer", span(sequenced - published)],
          [reread ? "Sequencer to this reading" : "Sequencer to relay", span(relayed - sequenced)],
        ]}
      />
      <p className="muted message-note">The publisher has a clock of its own, so the first may be off, or below zero.</p>
    </Section>
  );
}

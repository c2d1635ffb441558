import type { Client, Message } from "@ordo-bus/client";
import { type ReactNode, useEffect, useState } from "react";
import { MessagePanel } from "../message/MessagePanel";
import { setQuery } from "../route";
import { useClient } from "../session";
import { explain, toast } from "../ui";
import { isLost } from "./feed";

/** Rows keep only what the grid shows, so the panel reads its topic by itself. */
export function TopicPanel({ topic, asOf, onClose }: { topic: string; asOf?: string; onClose: () => void }): ReactNode {
  const client = useClient();
  const [read, setRead] = useState<{ topic: string; message?: Message }>();
  useEffect(() => {
    const reading = new AbortController();
    const { signal } = reading;
    const show = (message?: Message): void => {
      if (!signal.aborted) setRead({ topic, message: message?.topic === topic ? message : undefined });
    };
    const done =
      asOf === undefined
        ? watch(client, topic, signal, show)
        : client.snapshot([topic], { asOf, signal }).then(({ messages }) => show(messages[0]));
    done.catch((error: unknown) => {
      show();
      if (!signal.aborted) toast(explain(error), "bad");
    });
    return () => reading.abort();
  }, [client, topic, asOf]);

  // Until the answer comes, the last topic stays, so that the panel neither blinks nor claims that there is no value.
  if (!read) return null;
  return <MessagePanel topic={read.topic} message={read.message} onClose={onClose} onAsOf={(sequence) => setQuery({ asOf: sequence })} />;
}

const restMs = 100;

async function watch(client: Client, topic: string, signal: AbortSignal, show: (message?: Message) => void): Promise<void> {
  let value: Message | undefined;
  let whole = false;
  try {
    for await (const events of client.subscribe([topic], { conflate: true, signal }).batches()) {
      for (const event of events) {
        if (event.kind === "snapshot") whole = true;
        else if (event.kind === "evict") {
          if (value?.header.cacheMode === "CACHE" && value.header.sequenceNumber <= event.through) value = undefined;
        } else if (event.kind !== "message") value = undefined;
        else if (event.message.header.cacheMode !== "DO_NOT_CACHE") value = event.message;
      }
      if (!whole) continue;
      show(value);
      await new Promise((resolve) => setTimeout(resolve, restMs));
    }
  } catch (error) {
    if (signal.aborted || !isLost(error)) throw error;
    return watch(client, topic, signal, show);
  }
}

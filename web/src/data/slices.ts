import type { Steps } from "./store";

const sliceMs = 5;
let sliceEnd = 0;

/** Runs work a few milliseconds at a time, so that input and painting come in between. It throws if the signal aborts. */
export async function inSlices(steps: Steps, signal?: AbortSignal, afterSlice?: () => void): Promise<void> {
  for (let done = false; !done; afterSlice?.()) {
    // The slice is shared, or many short jobs in a row would add up to one long task.
    if (performance.now() >= sliceEnd) {
      await nextTask();
      sliceEnd = performance.now() + sliceMs;
    }
    signal?.throwIfAborted();
    for (let count = 1; !done && (count % 8 !== 0 || performance.now() < sliceEnd); count++) done = steps.next().done === true;
  }
}

const waiting: (() => void)[] = [];
let channel: MessageChannel | undefined;

/** Unlike timers and frames, a channel is not slowed in a hidden tab, where work would then pile up. */
function nextTask(): Promise<void> {
  if (!channel) (channel = new MessageChannel()).port1.onmessage = () => waiting.shift()?.();
  channel.port2.postMessage(null);
  return new Promise((resolve) => waiting.push(resolve));
}

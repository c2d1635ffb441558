import { type ReactNode, useState } from "react";
import { useClient } from "../session";
import { Choices, Confirm } from "../workflows/Confirm";

const modes = [
  ["DRAIN", "Let it finish", "Its triggers end, and the messages under way get 30 seconds."],
  ["KILL", "Stop it now", "The messages under way are given up."],
] as const;

/** Stops the run, or all the runs, that a route is for. */
export function StopDialog({ title, path, onClose }: { title: string; path: string; onClose: () => void }): ReactNode {
  const client = useClient();
  const [mode, setMode] = useState<"DRAIN" | "KILL">("DRAIN");
  const [tree, setTree] = useState(true);
  return (
    <Confirm title={title} verb="Stop" destroys act={() => client.request("POST", path, { query: { mode, tree } })} onClose={onClose}>
      <Choices label="How to stop" choices={modes} chosen={mode} onChoose={setMode} />
      <label className="flow-choice">
        <input type="checkbox" checked={tree} onChange={({ target }) => setTree(target.checked)} />
        Stop child runs too
      </label>
    </Confirm>
  );
}

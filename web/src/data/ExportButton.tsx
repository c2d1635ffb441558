import { Download } from "lucide-react";
import { type ReactNode, useState } from "react";
import { plural } from "../format";
import { Button, explain, toast } from "../ui";
import { writeCsv } from "./csv";
import type { Feed } from "./feed";
import { inSlices } from "./slices";

export function ExportButton({ feed }: { feed: Feed }): ReactNode {
  const [busy, setBusy] = useState(false);
  const { loading, error } = feed.state;
  // After an error the store may hold half a snapshot, or another moment than the one asked for.
  const refusal = loading ? "Wait until the rows have loaded." : error === undefined ? undefined : "The rows could not be read.";
  const onClick = (): void => {
    setBusy(true);
    save(feed)
      .catch((error: unknown) => toast(explain(error), "bad"))
      .finally(() => setBusy(false));
  };
  return (
    <Button icon={Download} busy={busy} refusal={refusal} onClick={onClick}>
      Export CSV
    </Button>
  );
}

/** Rows never change, so the file is of one instant however long it takes to write. */
async function save({ store, filter, state }: Feed): Promise<void> {
  const [rows, parts] = [store.view.rows(), [] as string[]];
  const sequence = (state.shown === "past" ? state.sequenceNumber : store.latest?.sequence) ?? 0;
  await inSlices(writeCsv(store.columns.list, rows, parts));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv;charset=utf-8" }));
  link.download = `${(filter.match(/[\p{L}\p{N}]+/gu) ?? ["all"]).join("-").slice(0, 80)}-${sequence}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  toast(`Exported ${plural(rows.length, "row")}.`);
}

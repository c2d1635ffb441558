import { fieldsOf } from "./fields";
import { exactTime } from "./moment";
import type { Row } from "./row";

/** A row's values by column id, each as JSON text. */
export function cellsOf(row: Row): Map<string, string> {
  return fieldsOf(row.payload)
    .set("topic", JSON.stringify(row.topic))
    .set("sequence", String(row.sequence))
    .set("time", `"${exactTime(row.nanoTime)}"`)
    .set("application", JSON.stringify(row.application));
}

import type { Key } from "../session";
import { isField } from "./columns";
import { kindOf } from "./fields";
import type { Row } from "./row";

/** Why a cell cannot be edited with this key, or undefined if it can. The server has the last word. */
export function refusalOf(key: Key, row: Row, column: string, value: string | undefined): string | undefined {
  if (!isField(column)) return "Only the payload's fields can be edited.";
  if (!row.editable) return "Its publisher has not marked this value editable.";
  if (key.role === "VIEWER") return "Editing takes a key with the role OPERATOR.";
  const limited = [key.publish, key.subscribe, key.edit].some((filters) => filters?.length);
  if (limited && !key.edit?.some((filter) => selects(filter, row.topic))) return "Your key may not edit this topic.";
  if (value === undefined) return "This row has no such field.";
  if (["object", "bytes", "large"].includes(kindOf(value))) return "The grid edits only numbers, text, booleans, lists and nulls.";
  return undefined;
}

function selects(filter: string, topic: string): boolean {
  const parts = partsOf(topic);
  return partsOf(filter).every((part, place) => part === "*" || part === parts[place]);
}

/** The id takes the rest of the text. */
function partsOf(text: string): string[] {
  const parts = text.split("/");
  return parts.length > 4 ? [...parts.slice(0, 3), parts.slice(3).join("/")] : parts;
}

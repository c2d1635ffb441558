/** The start of a long answer. */
export interface Taken<Item> {
  items: Item[];
  /** The first that was left, if any was. */
  next?: Item;
}

/** Reads until there are so many items, or their sizes pass a bound. */
export async function take<Item>(
  all: AsyncIterable<Item>,
  most: number,
  mostSize: number,
  sizeOf: (item: Item) => number,
): Promise<Taken<Item>> {
  const items: Item[] = [];
  let size = 0;
  for await (const next of all) {
    if (items.length === most || size > mostSize) return { items, next };
    items.push(next);
    size += sizeOf(next);
  }
  return { items };
}

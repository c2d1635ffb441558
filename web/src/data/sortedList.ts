const largestBlock = 512;

/** A sorted list in short blocks, so that a change moves few items however long it is. No two items may compare equal. */
export class SortedList<T> {
  size = 0;
  /** None is empty. */
  readonly #blocks: T[][] = [];

  constructor(readonly compare: (a: T, b: T) => number) {}

  add(item: T): void {
    const place = this.#placeOfBlock(item);
    const block = this.#blocks[place] ?? (this.#blocks[place] = []);
    block.splice(this.#placeIn(block, item), 0, item);
    if (block.length > largestBlock) this.#blocks.splice(place + 1, 0, block.splice(largestBlock / 2));
    this.size++;
  }

  /** The item must be in the list, and compare as it did when added. */
  delete(item: T): void {
    const place = this.#placeOfBlock(item);
    const block = this.#blocks[place] as T[];
    block.splice(this.#placeIn(block, item), 1);
    const next = this.#blocks[place + 1];
    if (block.length === 0) this.#blocks.splice(place, 1);
    else if (next && block.length + next.length < largestBlock / 2) this.#blocks.splice(place, 2, block.concat(next));
    this.size--;
  }

  indexOf(item: T): number {
    const place = this.#placeOfBlock(item);
    return this.#blocks.slice(0, place).reduce((index, block) => index + block.length, this.#placeIn(this.#blocks[place] ?? [], item));
  }

  at(index: number): T | undefined {
    for (const block of this.#blocks) {
      if (index < block.length) return block[index];
      index -= block.length;
    }
    return undefined;
  }

  all(): T[] {
    return ([] as T[]).concat(...this.#blocks);
  }

  /** The first block that ends at or after the item, or else the last. */
  #placeOfBlock(item: T): number {
    let [low, high] = [0, this.#blocks.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      const block = this.#blocks[middle] as T[];
      if (this.compare(block[block.length - 1] as T, item) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #placeIn(block: T[], item: T): number {
    let [low, high] = [0, block.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.compare(block[middle] as T, item) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

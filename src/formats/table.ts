import assert from "node:assert";

const rowsPerPage = 4096;

/** The fields of a `Span`. */
export const spanFields = ["line", "start", "end"] as const;

/**
 * Rows of numbers, kept outside the heap. A transcript can have a million records, and an object for each would cost
 * several times its own size, since the collector lets garbage grow in step with what is alive.
 */
export class Table<Field extends string> {
  readonly #fields: readonly Field[];
  readonly #pages: Float64Array[] = [];
  #length = 0;

  constructor(fields: readonly Field[]) {
    this.#fields = fields;
  }

  get length(): number {
    return this.#length;
  }

  /** Gives the row's index. */
  push(row: Record<Field, number>): number {
    if (this.#length === this.#pages.length * rowsPerPage)
      this.#pages.push(new Float64Array(rowsPerPage * this.#fields.length));
    for (const field of this.#fields) this.set(this.#length, field, row[field]);
    return this.#length++;
  }

  pop(): Record<Field, number> {
    return this.at(--this.#length);
  }

  get(index: number, field: Field): number {
    return this.#pageOf(index)[this.#placeOf(index, field)] ?? 0;
  }

  set(index: number, field: Field, value: number): void {
    this.#pageOf(index)[this.#placeOf(index, field)] = value;
  }

  at(index: number): Record<Field, number> {
    const row = {} as Record<Field, number>;
    for (const field of this.#fields) row[field] = this.get(index, field);
    return row;
  }

  *[Symbol.iterator](): Generator<Record<Field, number>> {
    for (let index = 0; index < this.#length; index++) yield this.at(index);
  }

  #pageOf(index: number): Float64Array {
    return this.#pages[Math.floor(index / rowsPerPage)] ?? assert.fail(`The table has no row ${index}.`);
  }

  #placeOf(index: number, field: Field): number {
    return (index % rowsPerPage) * this.#fields.length + this.#fields.indexOf(field);
  }
}

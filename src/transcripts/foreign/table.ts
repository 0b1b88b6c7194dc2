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
    this.set(this.#length, row);
    return this.#length++;
  }

  pop(): Record<Field, number> {
    return this.at(--this.#length);
  }

  at(index: number): Record<Field, number> {
    const cells = this.#cells(index);
    const row = {} as Record<Field, number>;
    this.#fields.forEach((field, column) => {
      row[field] = cells[column] ?? 0;
    });
    return row;
  }

  set(index: number, row: Record<Field, number>): void {
    this.#cells(index).set(this.#fields.map((field) => row[field]));
  }

  *[Symbol.iterator](): Generator<Record<Field, number>> {
    for (let index = 0; index < this.#length; index++) yield this.at(index);
  }

  #cells(index: number): Float64Array {
    const page = this.#pages[Math.floor(index / rowsPerPage)] ?? assert.fail(`The table has no row ${index}.`);
    const start = (index % rowsPerPage) * this.#fields.length;
    return page.subarray(start, start + this.#fields.length);
  }
}

import { createDatabase } from "../support/stores.ts";
import { createBench } from "./bench.ts";

/** A bench whose store is in a database of this dialect. */
export async function createBenchOn(dialect, options) {
  const database = await createDatabase(dialect);
  const { databaseUrl } = database.where;
  const bench = await createBench({ ...options, env: databaseUrl && { OFFSHOOT_DATABASE_URL: databaseUrl } });
  const dispose = bench[Symbol.asyncDispose];
  return Object.assign(bench, { [Symbol.asyncDispose]: () => dispose().finally(database[Symbol.asyncDispose]) });
}

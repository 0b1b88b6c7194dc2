import { type Compilable, type CompiledQuery, SqliteAdapter } from "kysely";
import type { Db } from "./schema.ts";

/** Holds a parameter's place while a query is being built. */
class Slot {
  constructor(readonly name: string) {}
}

/**
 * Compiles a query once, for those of every step, which take longer to build than to run.
 * `build` is called once for each dialect and each set of defined parameters. It gets placeholders, which it may pass
 * on but not look at.
 */
export function prepared<Parameters extends object, Row>(
  build: (db: Db, parameters: Parameters) => Compilable<Row>,
): (db: Db, parameters: Parameters) => Promise<Row[]> {
  const compiled = new Map<string, CompiledQuery<Row>>();
  return async (db, parameters) => {
    const values = parameters as Record<string, unknown>;
    const names = Object.keys(values).filter((name) => values[name] !== undefined);
    const key = `${db.getExecutor().adapter instanceof SqliteAdapter ? "sqlite" : "postgres"} ${names}`;
    let query = compiled.get(key);
    if (!query) {
      query = build(db, Object.fromEntries(names.map((name) => [name, new Slot(name)])) as Parameters).compile();
      compiled.set(key, query);
    }
    const filled = query.parameters.map((each) => (each instanceof Slot ? values[each.name] : each));
    return (await db.executeQuery<Row>({ ...query, parameters: filled })).rows;
  };
}

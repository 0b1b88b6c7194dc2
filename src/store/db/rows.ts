// The statements that most tables need, each on the rows whose columns equal given values, and the conversions between
// a row and a record. Any other query is built with Kysely, in its table's module.
import { type Insertable, type Kysely, type Selectable, sql, type Updateable } from "kysely";
import type { Db, Schema } from "./schema.ts";

type Row<Table extends keyof Schema> = Selectable<Schema[Table]>;
type NewRow<Table extends keyof Schema> = Insertable<Schema[Table]>;

/** Kysely cannot check a query on a table that is a type parameter, so the signatures below check the columns. */
const unchecked = (db: Db) => db as unknown as Kysely<Record<string, Record<string, unknown>>>;

/** Returns one of the rows that match, if there is any. */
export async function findRow<Table extends keyof Schema, Column extends keyof Row<Table>>(
  db: Db,
  table: Table,
  match: Pick<Row<Table>, Column>,
): Promise<Row<Table> | undefined> {
  let query = unchecked(db).selectFrom<string>(table).selectAll();
  for (const [column, value] of Object.entries(match)) query = query.where(column, "=", value);
  return (await query.limit(sql.lit(1)).executeTakeFirst()) as Row<Table> | undefined;
}

/** Returns whether any row matched. A change that is undefined leaves its column as it is. */
export async function updateRows<Table extends keyof Schema, Column extends keyof Row<Table>>(
  db: Db,
  table: Table,
  match: Pick<Row<Table>, Column>,
  changes: Updateable<Schema[Table]>,
): Promise<boolean> {
  let query = unchecked(db).updateTable<string>(table).set(changes);
  for (const [column, value] of Object.entries(match)) query = query.where(column, "=", value);
  return (await query.executeTakeFirst()).numUpdatedRows > 0n;
}

export async function addRow<Table extends keyof Schema>(db: Db, table: Table, row: NewRow<Table>): Promise<void> {
  await unchecked(db).insertInto<string>(table).values(row).execute();
}

/** Inserts a row. If one with that `key` exists, it gets `changes` instead, which by default are all the `values`. */
export async function putRow<Table extends keyof Schema, Key extends keyof NewRow<Table>>(
  db: Db,
  table: Table,
  key: Pick<NewRow<Table>, Key>,
  values: Omit<NewRow<Table>, Key>,
  changes?: Updateable<Schema[Table]>,
): Promise<void> {
  await unchecked(db)
    .insertInto<string>(table)
    .values({ ...key, ...values })
    .onConflict((conflict) => conflict.columns(Object.keys(key)).doUpdateSet(changes ?? values))
    .execute();
}

/** For a column that holds JSON. Null and undefined stay as they are. */
export const toJson = (value: object | null | undefined) => value && JSON.stringify(value);
export const fromJson = (json: string | null) => (json ? JSON.parse(json) : null);

type CamelCase<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<CamelCase<Tail>>}` : Name;
type CamelCased<Columns> = { [Name in keyof Columns as CamelCase<Name>]: Columns[Name] };

const fieldNames = new Map<string, string>();

/** The row with its columns named as a record's fields are: `created_at` becomes `createdAt`. */
export function camelCased<Columns extends object>(row: Columns): CamelCased<Columns> {
  const record: Record<string, unknown> = {};
  for (const column in row) {
    const name = fieldNames.get(column) ?? column.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    fieldNames.set(column, name);
    record[name] = row[column];
  }
  return record as CamelCased<Columns>;
}

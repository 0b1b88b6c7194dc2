import { execFile } from "node:child_process";
import { open } from "node:fs/promises";
import { promisify } from "node:util";
import { sql } from "kysely";
import type { Environment } from "../../core/environment.ts";
import { messageOf, OffshootError, systemCode, unsupported } from "../../core/errors.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";

/** Lets `read` see the store as of one moment. Unlike a transaction on SQLite, it keeps no other process waiting. */
export function readSnapshot<Result>(store: Store, read: (db: Db) => Promise<Result>): Promise<Result> {
  const begin = store.dialect === "sqlite" ? sql`begin` : sql`begin isolation level repeatable read read only`;
  return store.db.connection().execute(async (db) => {
    await begin.execute(db);
    try {
      return await read(db);
    } finally {
      // An error that has ended the transaction already matters more.
      await sql`rollback`.execute(db).catch(() => {});
    }
  });
}

/** The application id in the header of a SQLite file, which distinguishes our copy from a database of the user's. */
const mark = { text: "Offs", at: 68 };

/** Whether a file that starts with `head` may be from `copyStore`. One dump of PostgreSQL looks like another. */
export function isCopyOfStore(head: Buffer): boolean {
  const text = head.toString("latin1");
  return text.startsWith("SQLite format 3") ? text.startsWith(mark.text, mark.at) : text.startsWith("PGDMP");
}

/** Writes the store as of one moment to the empty file `path`: a SQLite database, or an archive of `pg_dump`'s. */
export async function copyStore(store: Store, env: Environment, path: string): Promise<void> {
  if (store.dialect === "sqlite") {
    await sql`vacuum into ${path}`.execute(store.db);
    const file = await open(path, "r+");
    return void (await file.write(mark.text, mark.at).finally(() => file.close()));
  }
  // Other users can see a program's arguments, so the password goes in its environment.
  const url = new URL(env.OFFSHOOT_DATABASE_URL ?? "");
  const password = url.searchParams.get("password") ?? decodeURIComponent(url.password);
  url.password = "";
  if (url.searchParams.has("password")) url.searchParams.delete("password");
  const args = ["--format=custom", "--no-password", `--file=${path}`, `--dbname=${url.href}`];
  try {
    await promisify(execFile)("pg_dump", args, { env: { ...env, ...(password && { PGPASSWORD: password }) } });
  } catch (cause) {
    const hint = "Put a pg_dump on PATH that is no older than the server.";
    if (systemCode(cause) === "ENOENT") throw unsupported("A backup of PostgreSQL needs pg_dump.", hint, { cause });
    const said = messageOf(cause).split("\n").slice(1).join(" ").trim();
    throw new OffshootError("store_failed", `Cannot back up ${store.location}: ${said}`, hint, { cause });
  }
}

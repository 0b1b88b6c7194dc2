import type pg from "pg";
import { OffshootError } from "../../core/errors.ts";
import { getNumber } from "../../core/text/json.ts";

async function borrow(pool: pg.Pool) {
  const client = await pool.connect();
  return { client, [Symbol.dispose]: () => client.release() };
}

const backendOf = async ({ client }: { client: pg.PoolClient }) =>
  (await client.query<{ pid: number }>("select pg_backend_pid() as pid")).rows[0]?.pid;

/**
 * Refuses a pooler in transaction or statement mode. It shares a server's session among its clients, so an advisory lock
 * would say nothing of whether its holder lives. No pooler tells a client its mode, so the sharing has to be seen.
 */
export async function checkPooler(pool: pg.Pool, location: string): Promise<void> {
  using first = await borrow(pool);
  const backend = await backendOf(first);
  // At start-up a server names its own process, and a pooler makes up a number.
  if (backend === getNumber(first.client, "processID")) return;
  using second = await borrow(pool);
  if ((await backendOf(second)) !== backend && (await backendOf(first)) === backend) return;
  throw new OffshootError(
    "store_failed",
    `${location} is a pooler in transaction or statement mode, which cannot keep a session's locks.`,
    "Use the server's direct address, or a pooler in session mode.",
  );
}

import { sql } from "kysely";
import type { Db } from "../db/schema.ts";

/** The keys of the given models that a session, a prompt that waits, or a removed session refers to. */
export async function storedModelKeys(db: Db): Promise<Set<string>> {
  // One statement, so that a reference which moves from one table to another is not missed in both.
  const { rows } = await sql<{ json: string }>`
    select json from (
      select settings as json from sessions
      union all select payload from inbox
      union all select payload from timed_prompts
      union all select payload from removed
    ) as stored where json like '%#given:%'`.execute(db);
  return new Set(rows.flatMap(({ json }) => json.match(/(?<=#given:)\w+/g) ?? []));
}

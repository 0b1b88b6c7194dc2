// OpenCode keeps its sessions in SQLite. We read that ourselves: to ask `opencode` would load a repository's plugins.
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { badInput, messageOf, notFound, OffshootError, orUndefined } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { titleOf, wellFormed } from "../../core/text/text.ts";
import { openSqliteReadOnly } from "../../store/db/sqlite.ts";
import { Source } from "../source.ts";
import { openCode } from "./format.ts";

const queries = {
  sessionsIn: `
    select id, time_updated,
      (select total(octet_length(data)) from part where session_id = session.id) as bytes,
      (select part.data ->> 'text' from message join part on message_id = message.id
        where message.session_id = session.id and message.data ->> 'role' = 'user'
          and part.data ->> 'type' = 'text' and part.data ->> 'synthetic' is not true
        order by message.time_created, message.id, part.id limit 1) as prompt
    from session where parent_id is null and instr(directory || '/', ? || '/') = 1`,
  info: `
    select json_object('id', id, 'title', title, 'directory', directory, 'revert', json(revert)) as info
    from session where id = ?`,
  messages: "select id, json_set(data, '$.id', id) as info from message where session_id = ? order by time_created, id",
  parts: "select data from part where message_id = ? order by id",
};

export const openCodeDatabase = (env: Environment): string =>
  resolve(
    env.XDG_DATA_HOME || join(env.HOME || homedir(), ".local/share"),
    "opencode",
    env.OPENCODE_DB || "opencode.db",
  );

/** The sessions that ran in or below `root`. A subagent's session comes with its parent. */
export function sessionsIn(database: string, root: string) {
  using db = openSqliteReadOnly(database);
  return db
    .prepare(queries.sessionsIn)
    .all(root)
    .map(({ id, prompt, time_updated, bytes }) => ({
      path: join(database, String(id)), // The id follows the database's path as if that were a folder.
      from: openCode.program,
      title: titleOf(wellFormed(String(prompt ?? ""))),
      updatedAt: new Date(Number(time_updated)).toISOString(),
      bytes: Number(bytes),
    }));
}

export const isStoredSession = (path: string): boolean =>
  basename(path).startsWith("ses_") && orUndefined(() => statSync(dirname(path)).isFile()) === true;

/** What `opencode export` would print of the session at `path`. */
export const openStoredSession = (path: string, name: string): Source =>
  Source.of(name, exportOf(dirname(path), basename(path)));

function* exportOf(database: string, id: string): Generator<string> {
  try {
    using db = openSqliteReadOnly(database);
    db.exec("begin"); // All is read as of one moment, though OpenCode may be writing.
    const session = db.prepare(queries.info).get(id);
    if (!session) {
      const hint = phrase`See the transcripts of this folder with ${action("listTranscripts")}.`;
      throw notFound(`${database} has no session ${id}.`, hint);
    }
    yield `{"info":${session.info},"messages":[`;
    const [messages, partsOf] = [db.prepare(queries.messages), db.prepare(queries.parts)];
    let separator = "";
    for (const message of messages.iterate(id)) {
      const parts = partsOf.all(message.id).map(({ data }) => data);
      yield `${separator}\n{"info":${message.info},"parts":[${parts.join(",")}]}`;
      separator = ",";
    }
    yield "]}";
  } catch (cause) {
    if (cause instanceof OffshootError) throw cause;
    const message = `${database} cannot be read as OpenCode's database (${messageOf(cause)}).`;
    throw badInput(message, `Import what 'opencode export ${id}' prints.`, { cause });
  }
}

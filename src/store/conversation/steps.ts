// Reads many entries at once, each with its session, and with the prompt and the reply that led to it.
import { sql } from "kysely";
import type { AssistantBody, EntryBody, UserBody } from "../../core/entries.ts";
import { groupsOf } from "../../core/groups.ts";
import { fromJson } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { readEntries } from "./threads.ts";

interface Owner {
  readonly sessionId: string;
  readonly sessionName: string;
  /** The checkpoint that the session's sandbox is at now. */
  readonly latestCheckpointId: string | null;
}

export interface StoredStep extends Owner {
  readonly entryId: string;
  readonly seq: number;
  /** The session is a fork of the one that appended the entry, and still has the entry in its conversation. */
  readonly isInherited: boolean;
  readonly prompt: UserBody | undefined;
  readonly reply: AssistantBody | undefined;
}

/** The nearest entry in the same thread that looks to be of this kind. What a tool returned can look so too. */
const nearest = (kind: EntryBody["kind"]) => sql<string | null>`(
  select payload from entries earlier where earlier.thread_id = entries.thread_id and earlier.seq <= entries.seq
  and earlier.payload like ${`%"kind":"${kind}"%`} order by earlier.seq desc limit 1)`;

/**
 * An entry belongs to the session that appended it. Once that is removed, it belongs to the oldest fork whose
 * conversation has it, and without one it is left out.
 */
export async function readSteps(db: Db, entryIds: readonly string[]): Promise<StoredStep[]> {
  const query = db
    .selectFrom("entries")
    .innerJoin("threads", "threads.id", "entries.thread_id")
    .leftJoin("sessions", "sessions.id", "threads.session_id")
    .leftJoin("sandboxes", "sandboxes.id", "sessions.sandbox_id")
    .select(["entries.id as entryId", "entries.seq", "entries.thread_id as threadId"])
    .select(["sessions.id as sessionId", "name as sessionName", "sandboxes.checkpoint_id as latestCheckpointId"])
    .select([nearest("user").as("user"), nearest("assistant").as("assistant")]);
  const steps: StoredStep[] = [];
  for (const ids of groupsOf(entryIds, 500)) {
    for (const row of await query.where("entries.id", "in", ids).execute()) {
      const { entryId, seq, threadId, sessionId, sessionName, latestCheckpointId, user, assistant } = row;
      const author = sessionId && sessionName ? { sessionId, sessionName, latestCheckpointId } : undefined;
      const owner = author ?? (await oldestForkWith(db, threadId, seq));
      if (!owner) continue;
      const guessed: (EntryBody | null)[] = [fromJson(user), fromJson(assistant)];
      const isRight = guessed[1]?.kind === "assistant" && (guessed[0]?.kind === "user" || guessed[1].byClient);
      // A run that was forked or rewound half way has its prompt in another thread.
      const bodies = isRight ? guessed : await readEntries(db, threadId, { upTo: seq });
      const prompt = bodies.findLast((body): body is UserBody => body?.kind === "user");
      const reply = bodies.findLast((body): body is AssistantBody => body?.kind === "assistant");
      steps.push({ entryId, seq, ...owner, isInherited: !author, prompt, reply });
    }
  }
  return steps;
}

async function oldestForkWith(db: Db, threadId: string, seq: number): Promise<Owner | undefined> {
  const { rows } = await sql<Owner>`
    with recursive heirs(id) as (
      select id from threads where id = ${threadId}
      union all select threads.id from threads join heirs on threads.parent_id = heirs.id where fork_seq >= ${seq})
    select sessions.id as "sessionId", name as "sessionName", sandboxes.checkpoint_id as "latestCheckpointId"
    from heirs join sessions on sessions.thread_id = heirs.id left join sandboxes on sandboxes.id = sessions.sandbox_id
    order by sessions.created_at, sessions.id limit 1`.execute(db);
  return rows[0];
}

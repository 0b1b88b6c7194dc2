// Reads many entries at once, each with its session, and with the prompt and the reply that led to it.
import { sql } from "kysely";
import type { AssistantBody, EntryBody, UserBody } from "../../core/entries.ts";
import { groupsOf } from "../../core/groups.ts";
import { fromJson } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { readEntries } from "./threads.ts";

export interface StoredStep {
  readonly entryId: string;
  readonly seq: number;
  readonly sessionId: string;
  readonly sessionName: string;
  /** The checkpoint that the session's sandbox is at now. */
  readonly latestCheckpointId: string | null;
  readonly prompt: UserBody | undefined;
  readonly reply: AssistantBody | undefined;
}

/** The nearest entry in the same thread that looks to be of this kind. What a tool returned can look so too. */
const nearest = (kind: EntryBody["kind"]) => sql<string | null>`(
  select payload from entries earlier where earlier.thread_id = entries.thread_id and earlier.seq <= entries.seq
  and earlier.payload like ${`%"kind":"${kind}"%`} order by earlier.seq desc limit 1)`;

/** An entry belongs to the session that appended it, whichever forks have inherited it. A removed one's are left out. */
export async function readSteps(db: Db, entryIds: readonly string[]): Promise<StoredStep[]> {
  const query = db
    .selectFrom("entries")
    .innerJoin("threads", "threads.id", "entries.thread_id")
    .innerJoin("sessions", "sessions.id", "threads.session_id")
    .leftJoin("sandboxes", "sandboxes.id", "sessions.sandbox_id")
    .select(["entries.id as entryId", "entries.seq", "entries.thread_id as threadId"])
    .select(["sessions.id as sessionId", "name as sessionName", "sandboxes.checkpoint_id as latestCheckpointId"])
    .select([nearest("user").as("user"), nearest("assistant").as("assistant")]);
  const steps: StoredStep[] = [];
  for (const ids of groupsOf(entryIds, 500)) {
    for (const { threadId, user, assistant, ...step } of await query.where("entries.id", "in", ids).execute()) {
      const guessed: (EntryBody | null)[] = [fromJson(user), fromJson(assistant)];
      const isRight = guessed[1]?.kind === "assistant" && (guessed[0]?.kind === "user" || guessed[1].byClient);
      // A run that was forked or rewound half way has its prompt in another thread.
      const bodies = isRight ? guessed : await readEntries(db, threadId, { upTo: step.seq });
      const prompt = bodies.findLast((body): body is UserBody => body?.kind === "user");
      const reply = bodies.findLast((body): body is AssistantBody => body?.kind === "assistant");
      steps.push({ ...step, prompt, reply });
    }
  }
  return steps;
}

// What a recorder of an agent's terminal knows beyond the session's entries. Another recorder can take over from it.
import type { FileChanges } from "../../core/file-changes.ts";
import { prepared } from "../db/prepared.ts";
import { putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

/** A call that the agent's hooks have reported, and that has no result among the entries yet. */
export interface HookedCall {
  readonly id: string;
  readonly name: string;
  /** The arguments as JSON, masked, and cut if they are long. */
  readonly input: string;
  /** The subagent that made the call. */
  readonly subagentId?: string;
  /** The call is part of another's work, and has no row of its own in the transcript. */
  readonly isNested: boolean;
  /** The files that the call writes, if it names them. */
  readonly paths?: readonly string[];
  readonly startedAt: number;
  /** The checkpoint from before the call. */
  before: string;
  /** The agent has asked its user whether the call may run. Its hook came before that. */
  wasAsked?: true;
  /** The last time at which the agent was seen to wait for that answer. */
  waitedUntil?: number;
  /** Another call, or another agent, was at work in the folder meanwhile. */
  overlapped?: true;
  /** A hook has told that the call ran to its end. */
  hasFinished?: true;
  after?: FileChanges & { readonly checkpointId: string };
}

export interface HookedPrompt {
  readonly text: string;
  readonly at: number;
  /** Missing if a call was running, since the files were then not those of one moment. */
  readonly checkpointId?: string;
}

/** What hooks have reported. They come before the transcript has the words, so this waits for those. */
export interface HookLog {
  /** Set once a hook has run. An agent that has them turned off, or does not trust them, says nothing of that. */
  isHeard?: true;
  calls: HookedCall[];
  prompts: HookedPrompt[];
  /** The calls of this turn that have a result, and whose commands still run. */
  unfinished?: string[];
  /** The checkpoints that no entry names yet, oldest first. */
  checkpoints: string[];
}

/** One of the agent's own sessions. */
export interface Conversation {
  readonly id: string;
  readonly path: string;
}

export interface Recording {
  readonly agent: "claude" | "codex";
  /** The folder that the agent runs in. */
  readonly cwd: string;
  /** `firstSeq` is the entry with which the conversation begins. */
  conversation?: Conversation & { readonly firstSeq: number };
  /** The end of the thread when it was last recorded. */
  end: { readonly threadId: string; readonly seq: number };
  /** The transcript has not been read yet. What it holds by now happened while nothing was recorded. */
  mayHavePast?: true;
  /** The entries hold something that the agent's transcript lacks. */
  isAhead?: true;
  /** Set until the agent has ended and all is recorded. Only an agent that Offshoot started has a `mark`. */
  open?: { readonly mark?: string; process?: { readonly pid: number; readonly started: string } };
  readonly hooks: HookLog;
}

/** Every run asks this, to learn that no terminal has its session. */
const selectRecording = prepared((db, { sessionId }: { sessionId: string }) =>
  db.selectFrom("recordings").select("payload").where("session_id", "=", sessionId),
);

export async function getRecording(db: Db, sessionId: string): Promise<Recording | undefined> {
  const [row] = await selectRecording(db, { sessionId });
  return row && JSON.parse(row.payload);
}

export async function putRecording(db: Db, sessionId: string, recording: Recording): Promise<void> {
  const values = { conversation_id: recording.conversation?.id ?? null, payload: JSON.stringify(recording) };
  await putRow(db, "recordings", { session_id: sessionId }, values);
}

/** The ids of the sessions that last recorded this conversation. */
export async function sessionsRecording(db: Db, conversationId: string): Promise<string[]> {
  const query = db.selectFrom("recordings").select("session_id").where("conversation_id", "=", conversationId);
  return (await query.execute()).map((row) => row.session_id);
}

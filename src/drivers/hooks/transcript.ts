import { appendFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Entry } from "../../core/entries.ts";
import { groupsOf } from "../../core/groups.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import { masksIn } from "../../core/secrets/masking.ts";
import { mapStrings } from "../../core/text/json.ts";
import { historyOf } from "../../formats/history.ts";
import type { AgentPlace } from "../../formats/native.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { readAgentRows } from "../../store/conversation/agent-rows.ts";
import type { Conversation } from "../../store/conversation/recordings.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { pathMover, withoutOldFolder } from "../recording/paths.ts";
import type { HookedAgent } from "./agents.ts";

const aboutMasks = fromOffshoot(
  "Above, [secret:NAME:…] stands for a secret's value. The files have the real values: read a file again before you write it, and never write such a mask.",
);

/**
 * Gives the agent a conversation that holds these entries and nothing else. It is always a new one: the agent's own
 * transcripts hold what came after a cut, and are never edited. Undefined if the agent has nothing to be told.
 */
export async function writeTranscript(
  { name, format }: HookedAgent,
  place: AgentPlace & { providerOf?(): Promise<string | undefined> },
  { session, entries, sandbox }: { session: SessionRecord; entries: readonly Entry[]; sandbox: Sandbox },
): Promise<Conversation | undefined> {
  const { db } = sandbox.runtime.store;
  const reworded = entries.map((entry) =>
    entry.kind === "note" ? { ...entry, text: withoutOldFolder(entry.text) } : entry,
  );
  // The agent has seen these secrets already, and would write a mask over the real value if it took one for a file's text.
  const secrets = await secretsOf(sandbox.runtime, sandbox.record.id);
  const own = await readAgentRows(db, session.threadId, name);
  for (const [id, span] of own)
    own.set(
      id,
      mapStrings(span, (text) => secrets.unmask(text)),
    );
  const messages = await historyOf(reworded, {
    own,
    mediaTypes: format.mediaTypes,
    readBlob: (hash) => readBlob(db, hash),
  });
  if (messages.every(({ kind, entryId }) => kind === "note" && !isSummary(entries, entryId))) return undefined;

  const last = messages.at(-1);
  if (last && messages.some((message) => masksIn(JSON.stringify(message)).length > 0))
    messages.push({
      entryId: last.entryId,
      time: last.time,
      kind: "note",
      parts: [{ type: "text", text: aboutMasks }],
    });

  const { id, path } = format.newConversation(place);
  const movePaths = await pathMover(sandbox, session.settings.importedFrom);
  const rows = format.rowsOf(messages, { id, cwd: place.cwd, provider: await place.providerOf?.(), movePaths });
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.part`, "", { mode: 0o600 });
  for (const group of groupsOf(rows, 100))
    appendFileSync(`${path}.part`, group.map((row) => `${JSON.stringify(row)}\n`).join(""));
  renameSync(`${path}.part`, path);
  return { id, path };
}

const isSummary = (entries: readonly Entry[], entryId: string): boolean =>
  entries.findLast(({ kind }) => kind === "compaction")?.id === entryId;

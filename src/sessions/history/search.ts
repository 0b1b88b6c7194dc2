import type { Entry } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { findWorkTree } from "../../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { searchableText, searchEntries, wordsOf } from "../../store/conversation/search.ts";
import { getSession, listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt, getThread } from "../../store/conversation/threads.ts";
import { currentRepository } from "../find.ts";

const maxSearchWords = 64;

export interface SearchHit {
  readonly sessionId: string;
  readonly seq: number;
  readonly snippet: string;
  readonly sessionName: string;
  readonly kind: Entry["kind"];
  readonly entryId: string;
  /** Whether the entry is in an attempt that a rewind left behind, so that its REF is `entryId` and not `seq`. */
  readonly abandoned: boolean;
}

/** Finds the newest entries that hold all the words, in this repository's sessions, or outside a repository in all. */
export async function searchSessions(
  runtime: SandboxRuntime,
  text: string,
  { all = false, limit = 50 } = {},
): Promise<SearchHit[]> {
  const { db, dialect } = runtime.store;
  const words = wordsOf(text);
  if (!text.trim() || words.length > maxSearchWords) {
    throw badInput(`A search takes from 1 to ${maxSearchWords} words.`, "Give a few that the entry holds.");
  }
  const repository = all ? undefined : await currentRepository(runtime);
  if (!all && !repository && (await findWorkTree(runtime.caller.cwd, runtime.caller.env))) return [];

  const hits: SearchHit[] = [];
  const has = async (session: SessionRecord, entry: Entry) =>
    (await entryAt(db, session.threadId, entry.seq))?.id === entry.id;
  const forkWith = async (entry: Entry) => {
    for (const fork of await listSessions(db, { repositoryId: repository?.id }))
      if (await has(fork, entry)) return fork;
    return undefined;
  };
  for (const entry of await searchEntries(db, dialect, text, { repositoryId: repository?.id, limit })) {
    const session =
      (await getSession(db, { id: (await getThread(db, entry.threadId)).sessionId })) ?? (await forkWith(entry));
    if (!session) continue;
    const { seq, kind, id: entryId } = entry;
    const snippet = snippetOf(searchableText(entry), words);
    const abandoned = !(await has(session, entry));
    hits.push({ sessionId: session.id, seq, snippet, sessionName: session.name, kind, entryId, abandoned });
  }
  return hits;
}

function snippetOf(text: string, words: readonly string[]): string {
  const flat = text.normalize("NFC").replace(/\s+/g, " ").trim();
  // Words hold only letters and digits, so they need no escaping.
  const [whole, any] = [`(?<![\\p{L}\\p{N}])${words.join("[^\\p{L}\\p{N}]*")}`, words.join("|")];
  const at = [whole, any].map((pattern) => flat.search(new RegExp(pattern, "iu"))).find((index) => index >= 0) ?? 0;
  const start = at <= 40 ? 0 : flat.indexOf(" ", at - 40) + 1;
  const from = start > at || (start === 0 && at > 40) ? at : start;
  return `${from > 0 ? "…" : ""}${clip(flat.slice(from), 160)}`;
}

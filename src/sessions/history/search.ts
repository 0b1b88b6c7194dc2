import type { Entry } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { findWorkTree } from "../../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { type SearchScope, searchEntries, sessionsHolding } from "../../store/conversation/search.ts";
import { searchableText, wordsOf } from "../../store/conversation/search-index.ts";
import type { WithStore } from "../../store/store.ts";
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

/** Finds the sessions that hold all the words, and where: in this repository, or outside a repository in all. */
export async function searchSessions(
  runtime: SandboxRuntime,
  text: string,
  { all = false, limit = 50 } = {},
): Promise<SearchHit[]> {
  checkSearch(text);
  const repository = all ? undefined : await currentRepository(runtime);
  if (!all && !repository && (await findWorkTree(runtime.caller.cwd, runtime.caller.env))) return [];
  return hitsIn(runtime, text, { repositoryId: repository?.id, limit });
}

/** Gives a test of whether a session has each term of `text`: in its name, in its title or in an entry. */
export async function sessionMatcher({ store }: WithStore, text: string) {
  checkSearch(text);
  const typed = [...new Set(text.trim().toLowerCase().split(/\s+/))];
  const withWords = typed.filter((term) => wordsOf(term).length > 0);
  const terms = await Promise.all(
    (withWords.length > 0 ? withWords : typed).map(async (term) => ({ term, ids: await sessionsHolding(store, term) })),
  );
  return ({ id, name, title }: { id: string; name: string; title: string }): boolean => {
    const label = `${name}\n${title}`.toLowerCase();
    return terms.every(({ term, ids }) => ids.has(id) || label.includes(term));
  };
}

/** The best hit in each of these sessions that has one, by the session's id. */
export async function bestHits(runtime: WithStore, text: string, sessionIds: readonly string[]) {
  const hits = await hitsIn(runtime, text, { sessionIds, limit: sessionIds.length });
  return new Map(hits.toReversed().map((hit) => [hit.sessionId, hit]));
}

function checkSearch(text: string): void {
  if (!text.trim() || wordsOf(text).length > maxSearchWords)
    throw badInput(`A search takes from 1 to ${maxSearchWords} words.`, "Give a few that the session holds.");
}

async function hitsIn({ store }: WithStore, text: string, scope: SearchScope): Promise<SearchHit[]> {
  const words = wordsOf(text);
  return (await searchEntries(store, text, scope)).map(({ entry, sessionId, sessionName, abandoned }) => {
    const { seq, kind, id: entryId } = entry;
    return { sessionId, seq, snippet: snippetOf(searchableText(entry), words), sessionName, kind, entryId, abandoned };
  });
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

import { sql } from "kysely";
import { callsOf, type Entry, textOf } from "../../core/entries.ts";
import { prepared } from "../db/prepared.ts";
import type { Db, DialectName } from "../db/schema.ts";
import { inheritedThreads } from "./removed-threads.ts";
import { isStaged } from "./staging.ts";
import { toEntry } from "./threads.ts";

/** PostgreSQL's limit on one indexed text is 1 MB. */
const maxIndexedChars = 200_000;

/** An entry's words, with those in its tool calls. */
export function searchableText(entry: Entry): string {
  const calls = entry.kind === "assistant" ? callsOf(entry) : [];
  // In JSON a line break is spelled `\n`, which would glue an `n` to the next word.
  const args = calls.map(
    ({ name, input }) => `${name} ${input.replace(/\\(.)/g, (_, c) => ("nrt".includes(c) ? " " : c))}`,
  );
  return [textOf(entry), ...args].join("\n").slice(0, maxIndexedChars);
}

/** Runs of letters and digits. Scripts that are written without spaces are taken a character at a time. */
export const wordsOf = (text: string): string[] =>
  text
    .normalize("NFC")
    .toLowerCase()
    .replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu, " $& ")
    .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];

const inserting = (indexed: (words: string) => unknown) =>
  prepared((db, { number, words }: { number: number; words: string }) => ({
    compile: () => sql`insert into entry_words (rowid, words) values (${number}, ${indexed(words)})`.compile(db),
  }));
const insertWords = {
  sqlite: inserting((words) => words),
  postgres: inserting((words) => sql`to_tsvector('simple', ${words})`),
};

/** Both databases are given words that are already split, so that they agree on what a word is. */
export async function indexEntry(db: Db, dialect: DialectName, number: number, entry: Entry): Promise<void> {
  const words = wordsOf(searchableText(entry)).join(" ");
  if (words) await insertWords[dialect](db, { number, words });
}

/** The newest entries that hold every term of `text`. A term such as `a.b` matches those words side by side. */
export async function searchEntries(
  db: Db,
  dialect: DialectName,
  text: string,
  { repositoryId, limit }: { repositoryId?: string; limit: number },
): Promise<Entry[]> {
  const phrases = text.split(/\s+/).map(wordsOf);
  // Only letters and digits go between the quotes, so nothing that was typed is taken for query syntax.
  const query = phrases.flatMap((words) => (words.length > 0 ? [`"${words.join(" ")}"`] : [])).join(" ");
  if (!query) return [];
  const matches =
    dialect === "sqlite" ? sql`entry_words match ${query}` : sql`words @@ websearch_to_tsquery('simple', ${query})`;
  // A removed session's entries live on in its forks, whose repository only the caller can work out.
  const isInherited = sql<boolean>`(sessions.id is null and exists (
    select 1 from (${inheritedThreads}) inherited where inherited.id = threads.id and inherited.seq >= entries.seq))`;
  const isInScope = repositoryId ? sql`sessions.repository_id = ${repositoryId}` : sql`sessions.id is not null`;
  const select = db
    .selectFrom("entries")
    .innerJoin("threads", "threads.id", "entries.thread_id")
    .leftJoin("sessions", "sessions.id", "threads.session_id")
    .selectAll("entries")
    .where(sql<boolean>`entries.number in (select rowid from entry_words where ${matches})`)
    .where((where) => where.not(isStaged))
    .where(sql<boolean>`(${isInScope} or ${isInherited})`);
  return (await select.orderBy("entries.number", "desc").limit(limit).execute()).map(toEntry);
}

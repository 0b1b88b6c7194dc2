// What the search index holds of each entry.
import { type Selectable, sql } from "kysely";
import { callsOf, type Entry, textOf } from "../../core/entries.ts";
import { prepared } from "../db/prepared.ts";
import type { Db, DialectName, Schema } from "../db/schema.ts";
import { pageSize, toEntry } from "./threads.ts";

/** PostgreSQL's limit on one indexed text is 1 MB. */
const maxIndexedChars = 200_000;
const maxCharsWithEndings = 240_000;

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

/**
 * A word with a capital inside it, in two halves, and the word that a dot joins to it. The match starts at that capital and
 * looks back, which is several times quicker than trying each word.
 */
const compoundWord =
  /\p{Lu}(?<=(?<![\p{L}\p{M}\p{N}])([\p{L}\p{M}\p{N}]{2,40}))([\p{L}\p{M}\p{N}]{0,80})(?=(\.[\p{L}\p{N}]{1,20})?)/gu;
const startOfPart = /(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\p{N}])(?=\p{Lu}\p{Ll})/u;
/** A word with more is encoded data, whose endings would be several times its size. */
const maxParts = 10;

/**
 * The endings of camel-case words: `durationms` and `ms` for `parseDurationMs`. A search matches the start of a word, so with
 * these it finds any run of a word's parts. An index of trigrams would find more, at several times the size on PostgreSQL.
 */
function endingsOf(text: string): string {
  const endings = new Set<string>();
  for (const [, head, rest, next = ""] of text.normalize("NFC").matchAll(compoundWord)) {
    const parts = `${head}${rest}`.split(startOfPart);
    if (parts.length > maxParts) continue;
    for (let from = 1; from < parts.length; from++) endings.add(parts.slice(from).join("") + next);
  }
  return wordsOf([...endings].join(" ").slice(0, maxCharsWithEndings - text.length)).join(" ");
}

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
  const text = searchableText(entry);
  // The endings come last, so that they part no words that stand side by side.
  const words = `${wordsOf(text).join(" ")} ${endingsOf(text)}`.trim();
  if (words) await insertWords[dialect](db, { number, words });
}

/** Indexes again the entries that have endings, which earlier stores left out. */
export async function indexAllEndings(tx: Db, dialect: DialectName): Promise<void> {
  const inOrder = tx.selectFrom("entries").selectAll().orderBy("number").limit(pageSize);
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: Selectable<Schema["entries"]>[] = await inOrder.where("number", ">", after).execute();
    for (const row of rows) {
      const entry = toEntry(row);
      if (!endingsOf(searchableText(entry))) continue;
      await sql`delete from entry_words where rowid = ${row.number}`.execute(tx);
      await indexEntry(tx, dialect, row.number, entry);
    }
    after = rows.at(-1)?.number;
  }
}

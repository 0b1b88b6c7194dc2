// Finds sessions by the words in their entries, and then the entries that show why.
import { type RawBuilder, type Selectable, sql } from "kysely";
import type { Entry } from "../../core/entries.ts";
import type { Db, DialectName, Schema } from "../db/schema.ts";
import { wordsOf } from "./search-index.ts";
import { maxSeq, toEntry } from "./threads.ts";

interface Database {
  readonly db: Db;
  readonly dialect: DialectName;
}

/** A shorter word starts so many others that it would match nearly everything. */
const minPrefixChars = 3;

/** For each term of `text`, a query for the numbers of the entries that hold it. `a.b` is those words side by side. */
function termsOf(dialect: DialectName, text: string): RawBuilder<unknown>[] {
  const phrases = new Set(text.split(/\s+/).map((term) => wordsOf(term).join(" ")));
  phrases.delete("");
  return [...phrases].map((phrase) => {
    const isPrefix = phrase.length - phrase.lastIndexOf(" ") > minPrefixChars;
    // Only letters and digits go between the quotes, so nothing that was typed is taken for query syntax.
    const matches =
      dialect === "sqlite"
        ? sql`entry_words match ${`"${phrase}"${isPrefix ? "*" : ""}`}`
        : sql`words @@ to_tsquery('simple', ${`'${phrase.replaceAll(" ", "' <-> '")}'${isPrefix ? ":*" : ""}`})`;
    return sql`select rowid from entry_words where ${matches}`;
  });
}

/** A query for the owners of the threads that hold the term or inherit it. They need not be sessions any longer. */
const holdersOf = (term: RawBuilder<unknown>) => sql`with recursive holders(id, seq) as (
    select thread_id, min(seq) from entries where number in (${term}) group by thread_id
    union select threads.id, holders.seq from holders
      join threads on threads.parent_id = holders.id and threads.fork_seq >= holders.seq)
  select threads.session_id from holders join threads on threads.id = holders.id`;

const holdsEvery = (terms: readonly RawBuilder<unknown>[]) =>
  sql.join(
    terms.map((term) => sql`sessions.id in (${holdersOf(term)})`),
    sql` and `,
  );

/** The ids of all sessions that hold every term of `text`, each in any entry of their own or that they inherit. */
export async function sessionsHolding({ db, dialect }: Database, text: string): Promise<Set<string>> {
  const terms = termsOf(dialect, text);
  if (terms.length === 0) return new Set();
  const { rows } = await sql<{ id: string }>`select id from sessions where ${holdsEvery(terms)}`.execute(db);
  return new Set(rows.map(({ id }) => id));
}

export interface FoundEntry {
  readonly entry: Entry;
  readonly sessionId: string;
  readonly sessionName: string;
  /** Only an attempt that a rewind left behind has it. */
  readonly abandoned: boolean;
}

export interface SearchScope {
  readonly repositoryId?: string;
  /** Sessions that are known to match. An entry of theirs need hold only one of the terms. */
  readonly sessionIds?: readonly string[];
  readonly limit: number;
}

type FoundRow = Selectable<Schema["entries"]> & { session_id: string; session_name: string; abandoned: number };

/**
 * The entries that show why sessions match, by the session's last activity. Each session gives its best entry before any
 * gives a second, so none hides another. The best has the most terms; the others have all, and are listed where they were written.
 */
export async function searchEntries(
  { db, dialect }: Database,
  text: string,
  { repositoryId, sessionIds, limit }: SearchScope,
): Promise<FoundEntry[]> {
  const terms = termsOf(dialect, text);
  if (terms.length === 0 || sessionIds?.length === 0) return [];
  const isChosen = sessionIds ? sql`sessions.id in (${sql.join(sessionIds)})` : holdsEvery(terms);
  const isInScope = repositoryId ? sql`sessions.repository_id = ${repositoryId}` : sql`true`;
  const { rows } = await sql<FoundRow>`with recursive
    chosen as (select id, thread_id from sessions where ${isInScope} and ${isChosen} order by updated_at desc, id limit ${limit}),
    chains(session_id, thread_id, last_seq, is_current) as (
      select chosen.id, threads.id, ${sql.lit(maxSeq)}, threads.id = chosen.thread_id
        from chosen join threads on threads.session_id = chosen.id
      union select chains.session_id, threads.parent_id, threads.fork_seq, chains.is_current
        from chains join threads on threads.id = chains.thread_id where threads.parent_id is not null),
    spans as (
      select chains.session_id, chains.thread_id, max(last_seq) as last_seq,
        max(case when is_current then last_seq else 0 end) as last_current_seq,
        max(case when writer.id is null or writer.id = chains.session_id then 1 else 0 end) as is_listed_here
      from chains join threads on threads.id = chains.thread_id left join sessions writer on writer.id = threads.session_id
      group by chains.session_id, chains.thread_id),
    matches as (
      select rowid as number, count(*) as terms from (${sql.join(terms, sql` union all `)}) each_term group by rowid),
    candidates as (
      select spans.session_id, matches.number, terms, is_listed_here,
        case when entries.seq > last_current_seq then 1 else 0 end as abandoned
      from matches join entries on entries.number = matches.number
        join spans on spans.thread_id = entries.thread_id and entries.seq <= spans.last_seq),
    ranked as (
      select *, row_number() over (partition by session_id order by terms desc, abandoned, number desc) as place
      from candidates),
    kept as (
      select ranked.*, sessions.name, sessions.updated_at from ranked join sessions on sessions.id = ranked.session_id
      where place = 1 or (terms = ${terms.length} and is_listed_here = 1)
      order by place, updated_at desc, session_id limit ${limit})
    select entries.*, session_id, name as session_name, abandoned from kept join entries on entries.number = kept.number
    order by updated_at desc, session_id, place`.execute(db);
  return rows.map((row) => ({
    entry: toEntry(row),
    sessionId: row.session_id,
    sessionName: row.session_name,
    abandoned: row.abandoned === 1,
  }));
}

// A Codex session can span files: a fork or a revert starts a new file, which names the file that it continues.
import { readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { badInput, orUndefined } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { count, object, string } from "../fields.ts";
import { type ReadContext, recordsOf } from "../format.ts";
import type { Json, Source, Span } from "../source.ts";
import { modernRow } from "./older-form.ts";

export interface Rollout {
  readonly path: string;
  readonly threadId: string;
  /** What other files call it: its thread's id, or after a revert an id of its own. */
  readonly fileId: string;
}

/** One file's share of a session. */
export interface Segment {
  readonly source: Source;
  readonly meta: Json;
  /** The ordinal at which a later file takes over. */
  readonly cut: number;
}

export const codexHome = (env: Environment): string => env.CODEX_HOME || join(env.HOME || homedir(), ".codex");

const rolloutName = /^rollout-[\d-]+T\d+-\d+-\d+-([^_]+)(?:_(.+))?\.jsonl(?:\.zst)?$/;

function rolloutAt(path: string): Rollout | undefined {
  const [, threadId, segmentId] = rolloutName.exec(basename(path)) ?? [];
  return threadId ? { path, threadId, fileId: segmentId ?? threadId } : undefined;
}

function rolloutsIn(folder: string, recursive: boolean): Rollout[] {
  const names = orUndefined(() => readdirSync(folder, { recursive, encoding: "utf8" })) ?? [];
  // While Codex packs or unpacks a file, both are there, and the plain one is the one that it writes to.
  const packedCopies = new Set(names.map((name) => `${name}.zst`));
  return names.flatMap((name) => (packedCopies.has(name) ? [] : (rolloutAt(join(folder, name)) ?? [])));
}

export const rolloutsAtHome = (home: string): Rollout[] =>
  ["sessions", "archived_sessions"].flatMap((name) => rolloutsIn(join(home, name), true));

/** The Codex home that a file lies in, wherever that has been copied to. */
const homeAround = (path: string): string | undefined =>
  /^(.*)\/(?:sessions\/\d+\/\d+\/\d+|archived_sessions)$/s.exec(dirname(path))?.[1];

/** The current file of each thread. Names hold local times, which can go back; the ids of later files only grow. */
export function currentRollouts(rollouts: readonly Rollout[]): Map<string, Rollout> {
  const order = ({ threadId, fileId }: Rollout) => (fileId === threadId ? "" : fileId);
  return new Map(rollouts.toSorted((a, b) => order(a).localeCompare(order(b))).map((each) => [each.threadId, each]));
}

/** The files of the session that `given` belongs to, oldest first. */
export function segmentsOf(given: Source, context: ReadContext): Segment[] {
  const { path, env, notify, open } = context;
  const home = homeAround(path);
  const nearby = home === undefined ? rolloutsIn(dirname(path), false) : rolloutsAtHome(home);
  const own = rolloutAt(path);
  const current = own && currentRollouts([...nearby, own]).get(own.threadId);
  const isOutdated = current && current.fileId !== own?.fileId;
  if (isOutdated) notify(`That session was reverted, and continues in ${current.path}, which is imported.`);

  const segments: Segment[] = [];
  const seen = new Set([current?.fileId]);
  for (let [source, cut] = [isOutdated ? open(current.path) : given, Infinity]; ; ) {
    const [meta, span] = metaOf(source);
    segments.unshift({ source, meta, cut });
    if (!meta.history_base) return segments;
    const { thread_id, end_ordinal_exclusive: end } = object(meta.history_base);
    const id = string(thread_id);
    if (!id || end !== count(end)) throw source.damaged(span, "it does not say where its earlier history is");
    if (seen.has(id)) throw source.damaged(span, `the files that it continues from form a cycle, at ${clip(id, 60)}`);
    seen.add(id);
    const isBase = ({ fileId }: Rollout) => fileId === id;
    const base = nearby.find(isBase) ?? rolloutsAtHome(codexHome(env)).find(isBase);
    if (!base) {
      throw badInput(
        `${source.name}, line ${span.line}: its base file, rollout-…${clip(id, 60)}.jsonl, is missing.`,
        "It holds the earlier history. Put it in the same folder, or set CODEX_HOME to where it is.",
      );
    }
    [source, cut] = [open(base.path), Math.min(cut, count(end))];
  }
}

/** Only the first `session_meta` counts: a subagent's file has a copy of its parent's too. */
function metaOf(source: Source): [Json, Span] {
  for (const [record, span] of source.records()) {
    const { type, payload } = modernRow(record);
    if (type === "session_meta") return [object(payload), span];
    throw source.damaged(span, "Codex's session_meta should come before it");
  }
  throw source.damaged({ line: 1 }, "the file is empty");
}

/** A segment's records, in today's form. What lies past its cut was abandoned, and is not read. */
export function* recordsIn({ source, cut }: Segment, context: ReadContext): Generator<[Json, Span]> {
  let [next, line, isWhole] = [0, 0, true];
  for (const [record, span] of cut === Infinity ? recordsOf(source, context) : source.records()) {
    const ordinal = typeof record.ordinal === "number" ? record.ordinal : next;
    if (isWhole && line > 0 && ordinal > next) {
      isWhole = false;
      context.notify(
        `${source.name}, line ${span.line}: records are missing before it. It is number ${ordinal}, not ${next}.`,
      );
    }
    if (ordinal < cut) yield [modernRow(record), span];
    [next, line] = [ordinal + 1, span.line];
    if (next >= cut) return;
  }
  if (cut !== Infinity)
    throw source.damaged({ line: line || 1 }, "the file ends here, but a later one needs more of it");
}

/** The names that people have given to threads, by id. They are optional, so a damaged index is no error. */
export function threadNames(rolloutPath: string): Map<string, string> {
  const names = new Map<string, string>();
  try {
    const index = join(homeAround(rolloutPath) ?? dirname(rolloutPath), "session_index.jsonl");
    for (const line of readFileSync(index, "utf8").split("\n")) {
      const { id, thread_name } = object(JSON.parse(line.trim() || "{}"));
      names.set(string(id), string(thread_name));
    }
  } catch {
    // There is no index, or it ends in half a line.
  }
  return names;
}

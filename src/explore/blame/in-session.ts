// Blames a file as a session has it.
import { relative, resolve } from "node:path";
import { notFound } from "../../core/errors.ts";
import { ancestorsOf, isLeaf, isWithin, toBytePath, toText } from "../../core/files.ts";
import { isInside } from "../../core/paths.ts";
import { clip } from "../../core/text/text.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readersOf } from "../../sessions/authorship/record.ts";
import { readTimeline } from "../../sessions/authorship/timeline.ts";
import { walk } from "../../sessions/authorship/walk.ts";
import { currentSandbox } from "../../sessions/files/files-now.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { KnownVersions } from "./known-versions.ts";
import { isFolder, isIgnored, isNoText } from "./refusals.ts";
import { type Blame, checkRange, describeLines, type LineRange } from "./result.ts";
import { Tracer } from "./tracer.ts";

export interface SessionBlameOptions extends LineRange {
  /** The folder that a relative path starts from, if it lies in the session's folder or in the user's counterpart. */
  readonly cwd?: string;
}

/** `file` is otherwise from the top of the session's folder. An idle session's edits by hand are included. */
export async function blameInSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  file: string,
  { cwd, ...range }: SessionBlameOptions = {},
): Promise<Blame> {
  const sandbox = await currentSandbox(runtime, session);
  const { checkout, path, shown, files } = await findFile(session, sandbox, pathIn(sandbox, file, cwd));
  const readers = readersOf(checkout);
  const moments = await walk(readers, await readTimeline(checkout, sandbox.record.checkpointId), [path]);
  const traced = moments.at(-1)?.after.get(path);
  const { base } = files.state;
  const content = traced?.content ?? "base";
  const text = await (typeof content === "object"
    ? readers.texts.stored(content.stored)
    : readers.texts.atCommit(base, path));
  if (!text) throw isNoText(shown);
  checkRange(range, shown, text);

  const inBase = (_: unknown, line: number) => (base ? { source: { commit: base, path }, line } : null);
  const origins = traced?.origins ?? Array.from({ length: text.lineCount }, inBase);
  const tracer = new Tracer(checkout.user, readers, new KnownVersions(runtime, checkout.record.repository.id));
  const [entryIds, secrets] = await Promise.all([tracer.stepsOf(text, origins), secretsOf(runtime, sandbox.record.id)]);
  const lines = await describeLines(runtime, { text, entryIds, secrets }, range);
  return { path: shown, pathInRepository: toText(path), lines };
}

/** The path from the top of the sandbox's folder. */
function pathIn({ folder, checkouts }: Sandbox, file: string, cwd: string | undefined): string {
  const counterparts = [
    { from: folder, to: folder },
    ...checkouts.map((checkout) => ({ from: checkout.record.userFolder, to: checkout.folder })),
  ];
  const start = cwd !== undefined && counterparts.some(({ from }) => isInside(from, cwd)) ? cwd : folder;
  const absolute = resolve(start, file);
  const found = counterparts.find(({ from }) => isInside(from, absolute));
  return relative(folder, found ? resolve(found.to, relative(found.from, absolute)) : absolute);
}

async function findFile({ name }: SessionRecord, sandbox: Sandbox, shown: string) {
  const checkpoint = await loadCheckpoint(sandbox);
  for (const checkout of sandbox.checkouts) {
    if (shown === "" || shown === checkout.record.dir) throw isFolder(shown || ".");
    const prefix = checkout.display("");
    if (!shown.startsWith(prefix)) continue;
    const [path, files] = [toBytePath(shown.slice(prefix.length)), filesOf(checkpoint, checkout)];
    const node = files.tree.get(path);
    const isInSubmodule = ancestorsOf(path).some((above) => files.tree.base.gitlinks.has(above));
    if (isLeaf(node) && !isInSubmodule) return { checkout, path, shown, files };
    if (node?.kind === "folder") throw isFolder(shown);
    if (isWithin(files.tree.ignored(), path)) throw isIgnored(shown);
  }
  const hint = "Give the path of a file in its folder, outside any submodule.";
  throw notFound(`${name} has no file '${clip(shown, 200)}'.`, hint);
}

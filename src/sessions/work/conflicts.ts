// One conflicted file, as a person needs to see it to settle it.
import { isUtf8 } from "node:buffer";
import { notFound } from "../../core/errors.ts";
import type { Conflict, GitVersion } from "../../core/files.ts";
import { toBytePath, toText } from "../../core/files.ts";
import { clip } from "../../core/text/text.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { gitlinkMode } from "../../sandbox/checkpoints/tree.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { isFileMode, versionsIn } from "../../sandbox/git/trees.ts";
import { type Part, splitAtMarkers } from "../../sandbox/merging/conflicts/markers.ts";
import { recordedConflicts } from "../../sandbox/merging/conflicts/records.ts";
import { sideOf, sideTextsOf } from "../../sandbox/merging/conflicts/settle.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { currentSandbox } from "../files/files-now.ts";
import { conflictedPaths } from "./checks.ts";
import { type SavedWork, workIn } from "./saved-work.ts";

/** One version of a conflicted file. `binary` is anything but UTF-8 text, and `large` is a file of over 1 MiB. */
export interface ConflictVersion {
  readonly kind: "text" | "binary" | "large" | "link" | "submodule" | "absent";
  readonly bytes?: number;
  /** A text, a link's target or a submodule's commit. */
  readonly text?: string;
}

/** Lines that git has merged, or the two sides of one conflict. */
export type ConflictPart = { readonly merged: string } | { readonly session: string; readonly base: string };

export interface ConflictView {
  readonly path: string;
  /** Given as `reviewed`, it has a settlement refused if the file has changed since. */
  readonly checkpoint: string;
  readonly now: ConflictVersion;
  /** Null if git no longer knows them, as after `git add` of a file that has markers. */
  readonly sides: { readonly session: ConflictVersion; readonly base: ConflictVersion } | null;
  /** The whole file, in order. Null unless it is text with complete markers. */
  readonly parts: readonly ConflictPart[] | null;
}

const maxShownBytes = 1024 * 1024;

export async function readConflict(
  runtime: SandboxRuntime,
  session: SessionRecord,
  path: string,
): Promise<ConflictView> {
  const sandbox = await currentSandbox(runtime, session);
  const checkpoint = await loadCheckpoint(sandbox);
  for (const checkout of sandbox.checkouts) {
    const work = await workIn(checkpoint, checkout);
    const conflict = await openConflictAt(work, path);
    if (!conflict) continue;
    const read = (version: GitVersion | undefined) => readVersion(checkout.objects, version);
    const [own, other] = [sideOf(conflict, "session"), sideOf(conflict, "base")];
    const now = await read((await versionsIn(checkout.objects, work.tree)).get(conflict.path));
    const marked = now.kind === "text" && Buffer.from(now.text ?? "").toString("latin1");
    const parts = marked ? splitAtMarkers(marked, await knownTextsOf(work, conflict)) : undefined;
    const shown = (part: Part): ConflictPart =>
      "merged" in part ? { merged: toText(part.merged) } : { session: toText(part[own]), base: toText(part[other]) };
    const hasSides = conflict.ancestor ?? conflict.ours ?? conflict.theirs;
    return {
      path,
      checkpoint: checkpoint.id,
      now,
      sides: hasSides ? { session: await read(conflict[own]), base: await read(conflict[other]) } : null,
      parts: parts?.map(shown) ?? null,
    };
  }
  throw notFound(`${session.name} has no conflict in ${clip(path, 200)}.`, "It may have been settled meanwhile.");
}

/** The conflict at a path of the diff, if it is not settled. One that is known only by its markers has no versions. */
export async function openConflictAt(work: SavedWork, shown: string): Promise<Conflict | undefined> {
  const { checkout, files } = work;
  if (!(await conflictedPaths(work)).includes(shown)) return undefined;
  const recorded = await recordedConflicts(checkout, files.state, work);
  const unrecorded = {
    path: toBytePath(shown.slice(checkout.prefix.length)),
    reversed: files.state.operation === "rebase" || undefined,
  };
  return recorded.find(({ path }) => checkout.display(path) === shown) ?? unrecorded;
}

/** The base's version stands in for the sides once git has forgotten them. */
export async function knownTextsOf({ checkout, files: { state } }: SavedWork, conflict: Conflict) {
  const isKnown = conflict.ours ?? conflict.theirs;
  const base = !isKnown && state.base ? await versionsIn(checkout.objects, state.base) : undefined;
  return sideTextsOf(checkout, conflict, base?.get(conflict.path));
}

async function readVersion(git: Git, version: GitVersion | undefined): Promise<ConflictVersion> {
  const [mode = "", id] = version?.split(" ") ?? [];
  if (!id) return { kind: "absent" };
  if (mode === gitlinkMode) return { kind: "submodule", text: id };
  const bytes = Number(await git.text(["cat-file", "-s", id]));
  if (bytes > maxShownBytes) return { kind: "large", bytes };
  const { stdout } = await git.run(["cat-file", "blob", id]);
  if (stdout.includes(0) || !isUtf8(stdout)) return { kind: "binary", bytes };
  return { kind: isFileMode(mode) ? "text" : "link", bytes, text: stdout.toString() };
}

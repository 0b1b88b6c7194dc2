import { type BytePath, type Change, commitsOf, isLeaf, ownBranch, toText } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { problemWithName } from "../../core/plain-paths.ts";
import { clip } from "../../core/text/text.ts";
import type { Source } from "../../formats/source.ts";
import type { Base } from "../../sandbox/checkpoints/tree.ts";
import type { StagedImport } from "../stage.ts";
import { changeSchema, checkpointSchema } from "./layout.ts";
import { LinkWatch, problemWithChange } from "./paths.ts";
import type { PristineCheck } from "./pristine.ts";
import { parseOrRefuse, refusal } from "./refusal.ts";

/** The blobs that came with the export. It may refer to no other blob, even one that the store has. */
export type Blobs = ReadonlyMap<
  string,
  { readonly size: number; readonly mediaType: string; readonly isText: boolean }
>;

export interface StagedCheckpoints {
  /** From the export's ids to ours. */
  readonly ids: Map<string, string>;
  readonly commits: Set<string>;
  /** The `.git` of each nested repository. */
  readonly nested: Set<BytePath>;
}

/** Set-user-id and set-group-id, which would lend the importer's rights to whoever runs the file. */
const specialBits = 0o6000;
const longestTarget = 4095;

export async function stageCheckpoints(
  stage: StagedImport,
  source: Source,
  { commit, base, blobs, pristine }: { commit: string | null; base: Base; blobs: Blobs; pristine: PristineCheck },
): Promise<StagedCheckpoints> {
  const staged: StagedCheckpoints = { ids: new Map(), commits: new Set(), nested: new Set() };
  const links = new LinkWatch(base);
  let [parentId, changes, start] = [null as string | null, [] as Change[], 0];
  for (const [record, { line, end }] of source.records()) {
    const where = `${source.name}, line ${line}`;
    const refuse = (path: BytePath, problem: string | undefined) => {
      if (problem) throw refusal(where, `the path ${clip(toText(path), 100)} ${problem}`);
    };
    if (!("checkpoint" in record)) {
      const { path, node } = parseOrRefuse(changeSchema, record, where);
      refuse(path, problemWithChange([path, node]) ?? problemWithContent([path, node], base, blobs));
      changes.push([
        path,
        isLeaf(node) ? await pristine.checked(path, { ...node, mode: node.mode & ~specialBits }) : node,
      ]);
      if (node?.kind === "repository") staged.nested.add(path);
      continue;
    }

    const { checkpoint, state: exported } = parseOrRefuse(checkpointSchema, record, where);
    const { spared: keptLocal, ...given } = exported;
    const { skipped = [], skipWorktree = [], openConflicts = [] } = given;
    // A conflict that belongs to no one file is noted as the whole checkout's.
    const conflicts = [...(given.conflicts ?? []), ...openConflicts.map(({ path }) => path)].filter(
      (path) => path !== ".",
    );
    for (const path of [...(keptLocal ?? []), ...conflicts, ...skipWorktree, ...skipped.map((each) => each.path)])
      refuse(path, problemWithName(path));
    const link = links.linkWithContents(changes);
    if (link !== undefined) refuse(link, "is a symbolic link, and what lies below it leaves the sandbox");
    // The files of a plain folder get a branch here, if this is a repository.
    const ref = given.ref ?? (given.head || !stage.repository.gitDir ? null : ownBranch);
    const [id, state] = [newId(), { ...given, keptLocal, ref, base: commit, partial: true as const }];
    await stage.addCheckpoint({ id, parentId, author: "session", checkouts: [{ state, changes }] }, end - start);
    staged.ids.set(checkpoint, id);
    for (const each of commitsOf(state)) staged.commits.add(each);
    [parentId, changes, start] = [id, [], end];
  }
  return staged;
}

function problemWithContent([path, node]: Change, base: Base, blobs: Blobs): string | undefined {
  if (!isLeaf(node)) return undefined;
  // Git has the content of these files, either exactly or before its filters.
  if (node.blob === null || node.unstored) return base.objects.has(path) ? undefined : "is not in the base commit";
  const blob = blobs.get(node.blob);
  if (!blob) return "has no content in the export";
  const isTarget = blob.isText && blob.size > 0 && blob.size <= longestTarget;
  return node.kind === "link" && !isTarget ? "is a link that cannot be made" : undefined;
}

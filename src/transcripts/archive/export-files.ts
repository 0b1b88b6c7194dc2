// The files' half of an export: its checkpoints and commits, and the checks of what they hold.
import assert from "node:assert";
import { toText } from "../../core/files.ts";
import { listSome } from "../../core/text/text.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { originalOf, secretFilesUpTo } from "../../sandbox/local/secret-files.ts";
import { readBlob } from "../../store/files/blobs.ts";
import type { SecretGuard } from "../privacy/guard.ts";
import { type LeftOut, leftOutWarnings } from "../privacy/left-out.ts";
import { unpublishedIn } from "../privacy/published.ts";
import { type ContentRules, checkCommits } from "./check-commits.ts";
import { type Carried, commitsInCommon, pushedUpTo, writeBundle, writeNestedPack } from "./commits.ts";
import { type Needed, writeCheckpoints } from "./export-checkpoints.ts";
import { hashes, members } from "./layout.ts";

interface FilesExport {
  readonly guard: SecretGuard | undefined;
  readonly leftOut: LeftOut | undefined;
  /** Where a member is put until the tarball is written. */
  at(member: string): string;
  writeLine(line: string): void;
}

/** Secrets are recorded in `guard` instead of thrown, so that one refusal can name them all. */
export async function exportFiles(sandbox: Sandbox, ids: readonly string[], options: FilesExport) {
  const { guard, leftOut, at, writeLine } = options;
  const { tree, state } = filesOf(await loadCheckpoint(sandbox, ids.at(-1)), sandbox.main);
  const needs = await commitsInCommon(sandbox.main, state.base);
  assert(leftOut, "Only a repository that is gone cannot be looked into, and that has been refused above.");
  const needed = await writeCheckpoints(sandbox, ids, leftOut, async (value) => {
    const line = JSON.stringify(value);
    await guard?.check("path" in value ? `the name ${toText(value.path)}` : "a checkpoint's state", Buffer.from(line));
    writeLine(line);
  });
  const published = [...new Set([...needs, ...(await pushedUpTo(sandbox.main, state.head))])];
  const rules = { guard, leftOut, base: tree.base, keepUnpublished: unpublishedIn(sandbox.main, tree.base, published) };
  await checkBlobs(sandbox, needed, rules);

  const packs = await writePacks(sandbox, needed, needs, at);
  const brought: string[] = [];
  for (const carried of [...packs.values()].flat())
    for (const path of await checkCommits(carried, rules)) brought.push(toText(path));
  const warnings = [
    ...leftOutWarnings(leftOut),
    ...(brought.length > 0 ? [`Its commits hold these, though its files do not: ${listSome(brought)}.`] : []),
  ];
  return { base: state.base, needs, blobs: [...needed.blobs.keys()], packs: [...packs.keys()], warnings };
}

async function checkBlobs({ runtime, record }: Sandbox, needed: Needed, rules: ContentRules): Promise<void> {
  const { guard, leftOut, base, keepUnpublished } = rules;
  if (!guard) return;
  const decrypted = new Map(
    [...leftOut.files].flatMap(([path, { reason, blobs }]) =>
      reason === "decrypted by a filter" ? Array.from(blobs, (hash) => [hash, path] as const) : [],
    ),
  );
  const secretFiles = await secretFilesUpTo(runtime, record.checkpointId);
  for (const [hash, path] of needed.blobs) {
    const [bytes, encrypted] = [await readBlob(runtime.store.db, hash), decrypted.get(hash)];
    const original = base.nodes.has(path) ? undefined : originalOf({ path, bytes }, secretFiles);
    if (encrypted && bytes.length > 0) guard.refuse(toText(path), `a decrypted copy of ${toText(encrypted)}`);
    if (original && original !== path) guard.refuse(toText(path), `a copy of ${toText(original)}`);
    await guard.check(toText(path), bytes, { path, keepUnpublished });
  }
}

/** Returns what each of the written members holds. */
async function writePacks({ main }: Sandbox, needed: Needed, needs: string[], at: FilesExport["at"]) {
  const packs = new Map<string, Carried[]>();
  packs.set(members.commits, await writeBundle(main, needed.commits, needs, at(members.commits)));
  for (const [hash, digits] of hashes) {
    const heads = [...needed.nestedCommits].filter(([commit]) => commit.length === digits);
    packs.set(members.nested(hash), await writeNestedPack(main, heads, at(members.nested(hash))));
  }
  return new Map([...packs].filter(([, carried]) => carried.length > 0));
}

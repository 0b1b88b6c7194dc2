// A sandbox that starts from files which a program hands over. It is a checkout of a plain folder that exists nowhere, so
// it has no commit, its first checkpoint holds every file, and any machine can write it from the store alone.
import { chmodSync, mkdirSync } from "node:fs";
import { Yielder } from "../core/async/event-loop.ts";
import { badInput, systemCode } from "../core/errors.ts";
import { ancestorsOf, type BytePath, toText } from "../core/files.ts";
import { newId } from "../core/ids.ts";
import { formatBytes, listWithReasons } from "../core/text/text.ts";
import { BlobBatch } from "../store/files/batch.ts";
import { standaloneLocation } from "../store/files/repositories.ts";
import { scan } from "./checkpoints/capture/scan.ts";
import { draftOf, type Files } from "./checkpoints/checkpoint.ts";
import { createLeaf } from "./checkpoints/contents.ts";
import { Sandbox } from "./checkpoints/sandbox.ts";
import { emptyBase, Tree } from "./checkpoints/tree.ts";
import { type NewSandbox, recordOf } from "./create.ts";
import { ensureGitDir } from "./git/git-dir.ts";
import { excludeRulesFor } from "./git/user/info-rules.ts";
import { looksSecret } from "./local/classes.ts";
import { LocalObjects } from "./local/objects.ts";
import { locate } from "./system/disk.ts";
import type { SandboxRuntime } from "./system/runtime.ts";

/** Each path is plain, and none lies below another. */
export type GivenFiles = ReadonlyMap<BytePath, Uint8Array>;

const nothing: Files = { state: { base: null, head: null, ref: null }, tree: new Tree(emptyBase) };

/** The files are scanned in a scratch folder, so that an ignored `.env` is local from the start, and in no diff or export. */
export async function planStandaloneSandbox(
  runtime: SandboxRuntime,
  { id, folder }: { id: string; folder: string },
  given: GivenFiles,
): Promise<NewSandbox> {
  const repository = { id: newId(), ...standaloneLocation(id) };
  const source = { repository, userFolder: repository.path, commit: null, baseBranch: null, branch: null };
  const planned = recordOf(id, folder, false, [source]);
  // A secret that was handed over has no other home, so it must reach every machine.
  const secrets = [...given.keys()].filter(looksSecret).flatMap((path) => [...ancestorsOf(path), path]);
  const includeRules = excludeRulesFor(secrets);
  const record = { ...planned, checkouts: planned.checkouts.map((checkout) => ({ ...checkout, includeRules })) };
  const checkout = new Sandbox(runtime, record).main;
  checkSizes(given, (await checkout.fileSettings()).limits.fileBytes);

  using scratch = checkout.scratch();
  await writeFiles(scratch.path, given);
  await ensureGitDir(checkout, nothing.state);
  const blobs = new BlobBatch(runtime.store);
  const objects = await LocalObjects.open(runtime, blobs);
  const files = await scan(checkout, scratch.path, nothing, { objects });
  if (files.state.skipped) {
    const message = `Checkpoints would skip ${listWithReasons(files.state.skipped, { display: toText })}.`;
    throw badInput(message, "Leave that out of files, or change 'exclude' or 'limits' in the config.");
  }
  await objects.sync();
  const draft = draftOf(undefined, [files], { blobs: blobs.waiting });
  return { draft, record: { ...record, checkpointId: draft.checkpoint.id } };
}

function checkSizes(given: GivenFiles, maxBytes: number): void {
  for (const [path, { length }] of given) {
    if (length <= maxBytes) continue;
    const message = `'${toText(path)}' is over ${formatBytes(maxBytes)}, the limit for a file.`;
    throw badInput(message, "Leave it out, or raise 'limits' in the config.");
  }
}

async function writeFiles(root: string, given: GivenFiles): Promise<void> {
  const [folders, yielder] = [new Set<BytePath>(), new Yielder()];
  for (const [path, bytes] of given) {
    try {
      for (const folder of ancestorsOf(path).filter((each) => !folders.has(each))) {
        mkdirSync(locate(root, folder));
        chmodSync(locate(root, folder), 0o755);
        folders.add(folder);
      }
      const content = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      createLeaf(root, path, { kind: "file", mode: 0o644, blob: null }, content);
    } catch (cause) {
      if (systemCode(cause) !== "EEXIST") throw cause;
      const message = `This file system cannot tell '${toText(path)}' from another of the files' paths.`;
      throw badInput(message, "Give names that differ in more than their case or their accents' encoding.", { cause });
    }
    if (yielder.isDue) await yielder.yield();
  }
}

// Data that is only in a sandbox's folder. No checkpoint holds it, so no merge lands it and nothing brings it back.
import { readdirSync } from "node:fs";
import { orUndefined } from "../../core/errors.ts";
import type { BytePath, CheckoutState, Skipped } from "../../core/files.ts";
import { type Checkpoint, filesOf } from "../checkpoints/checkpoint.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import type { Checkout } from "../git/checkout.ts";
import { statOf } from "../system/disk.ts";

export interface Unsaved {
  /** The path as it is shown to the user. */
  readonly path: string;
  readonly reason: string;
}

export function unsavedIn(sandbox: Sandbox, checkpoint: Checkpoint): Unsaved[] {
  const inCheckouts = sandbox.checkouts.flatMap((checkout) =>
    skippedData(checkout, filesOf(checkpoint, checkout).state).map(({ path, reason }) => ({
      path: checkout.display(path),
      reason,
    })),
  );
  // No checkpoint holds what lies beside the checkouts, in a sandbox that has several.
  const { folder, hasFolder, checkouts } = sandbox;
  const names = checkouts.length > 1 && hasFolder ? readdirSync(folder) : [];
  const beside = names.filter((name) => !checkouts.some(({ record }) => record.dir === name));
  return [...inCheckouts, ...beside.map((path) => ({ path, reason: "in no checkout" }))];
}

/** The skipped paths that hold data, which a socket, a pipe or a device does not. */
export function skippedData({ folder }: Checkout, { skipped = [] }: CheckoutState): Skipped[] {
  return skipped.filter(({ path, unwritten }) => !unwritten && !isSpecialFile(folder, path));
}

/** A path that cannot be found counts as data, since the folder may be on another machine. */
function isSpecialFile(folder: string, path: BytePath): boolean {
  const stat = orUndefined(() => statOf(folder, path));
  return stat !== undefined && !stat.isFile() && !stat.isDirectory() && !stat.isSymbolicLink();
}

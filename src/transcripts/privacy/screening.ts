// The checks that run before an export is written, whatever its format.
import type { Entry } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { secretsUpTo } from "../../sandbox/local/secret-files.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readBlobs } from "../../store/files/blobs.ts";
import { readCheckpointChain } from "../../store/files/checkpoints.ts";
import { SecretGuard } from "./guard.ts";
import { findLeftOut, type LeftOut } from "./left-out.ts";
import { LocalMentions, smallLocalFiles } from "./local-mentions.ts";

export interface Screening {
  /** There is no guard if secrets are to be kept. */
  readonly guard: SecretGuard | undefined;
  /** What is left out of the first checkout. Undefined if its repository is gone. */
  readonly leftOut: LeftOut | undefined;
  readonly warnings: readonly string[];
}

interface Subject {
  readonly sandboxId: string | null;
  readonly checkpointId: string | null;
  /** Checkpoints that entries name, and that do not lead to `checkpointId`. */
  readonly aside?: readonly string[];
  readonly entries: AsyncIterable<Entry>;
  readonly keepSecrets: boolean;
}

export async function screenExport(runtime: SandboxRuntime, subject: Subject): Promise<Screening> {
  const { sandboxId, checkpointId, aside = [], entries, keepSecrets } = subject;
  // Checkpoints have each version of the session's own `.env` files, and masking also knows those of the user's checkout.
  const known = async () => (await secretsUpTo(runtime, checkpointId)).with((await secretsOf(runtime, sandboxId)).all);
  const guard = keepSecrets ? undefined : new SecretGuard(await known());
  const mentions = new LocalMentions();
  for await (const [path, bytes] of checkpointId ? smallLocalFiles(runtime, checkpointId) : []) {
    mentions.addFile(path, bytes);
    await guard?.learnFile(bytes, { isSettings: false });
  }

  const leftOut = sandboxId && checkpointId ? await leftOutOf(runtime, sandboxId, checkpointId, aside) : [];
  for (const { reason, blobs } of guard ? leftOut.flatMap(({ files }) => [...files.values()]) : []) {
    // What is ignored may be thousands of packages' files, and its small ones have been read above.
    if (reason === "ignored" || reason === "once ignored") continue;
    for (const bytes of (await readBlobs(runtime.store.db, [...blobs])).values())
      await guard?.learnFile(bytes, { isSettings: true });
  }

  for await (const entry of entries) {
    mentions.addEntry(entry);
    await guard?.learn(entry);
  }
  return { guard, leftOut: leftOut[0], warnings: mentions.warnings };
}

/** Empty if the repository is gone, since the conversation can still be exported then. */
async function leftOutOf(runtime: SandboxRuntime, sandboxId: string, checkpointId: string, aside: readonly string[]) {
  const ids = [...aside, ...(await readCheckpointChain(runtime.store.db, checkpointId)).map(({ id }) => id)];
  try {
    const sandbox = await openSandbox(runtime, sandboxId);
    const last = await loadCheckpoint(sandbox, checkpointId);
    const found: LeftOut[] = [];
    for (const checkout of sandbox.checkouts)
      found.push(await findLeftOut(checkout, filesAt(sandbox, checkout, ids), filesOf(last, checkout)));
    return found;
  } catch (error) {
    if (error instanceof OffshootError && error.code === "not_a_repository") return [];
    throw error;
  }
}

async function* filesAt(sandbox: Sandbox, checkout: Checkout, ids: readonly string[]): AsyncGenerator<Files> {
  for (const id of ids) yield filesOf(await loadCheckpoint(sandbox, id), checkout);
}

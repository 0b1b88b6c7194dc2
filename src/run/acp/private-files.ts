// An ignored file that an outside agent says it writes becomes private, as one does that `write` or `edit` touches.
import { relative } from "node:path";
import type { ReportedCall } from "../../agents/acp/call.ts";
import { isWithin, sameNode, toBytePath } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { locateToWrite, type Target } from "../../tools/files/paths.ts";
import type { RunHost } from "../host.ts";

interface Writes {
  /** The paths as the agent gave them, some of which may lie outside the sandbox. */
  readonly named: Set<string>;
  readonly targets: Target[];
  /** Those that became private for this call. */
  readonly kept: Target[];
}

export class PrivateFiles {
  readonly #host: RunHost;
  readonly #sandboxId: string;
  readonly #writes = new WeakMap<ReportedCall, Writes>();

  constructor(host: RunHost, sandboxId: string) {
    this.#host = host;
    this.#sandboxId = sandboxId;
  }

  /**
   * Keeps the bytes of the files that `call` has newly named. Unless the agent waits for an approval, it may have
   * written them by now. A diff's old text would be no better: agents give the changed lines alone, or nothing.
   */
  async keepBefore(call: ReportedCall): Promise<void> {
    const writes = this.#writes.get(call) ?? { named: new Set(), targets: [], kept: [] };
    const fresh = new Set(call.writtenPaths.filter((path) => !writes.named.has(path)));
    if (fresh.size === 0) return;
    this.#writes.set(call, writes);
    await using lock = await lockSandbox(this.#host, this.#sandboxId);
    for (const path of fresh) {
      writes.named.add(path);
      const target = await locateToWrite({ folder: lock.sandbox.folder }, path).catch(() => undefined);
      if (!target) continue;
      writes.targets.push(target);
      // Of any other path the last checkpoint knows all, and a look now could give it some of the call's work.
      if ((await standingOf(lock, target)) !== "ignored") continue;
      await save(lock, { paths: [target.real], when: "before" });
      writes.kept.push(target);
    }
  }

  /** Keeps what `call` has left. An ignored file that `keepBefore` did not find counts as made by it. */
  async keepAfter(call: ReportedCall, lock: SandboxLock): Promise<void> {
    const { targets = [], kept = [] } = this.#writes.get(call) ?? {};
    if (targets.length === 0) return;
    await save(lock, { paths: targets.map(({ real }) => real), when: "after" });
    if (!call.isFinished || call.hasFailed) return;
    const late: string[] = [];
    for (const target of kept) if ((await standingOf(lock, target)) === "as_first_kept") late.push(target.name);
    if (late.length > 0)
      this.#host.notify(
        `Ignored, and written before they could be saved, so no rewind undoes this: ${listSome(late)}.`,
      );
  }
}

/** What the last checkpoint has of a file that git ignores: nothing, or the bytes with which it became private. */
async function standingOf(lock: SandboxLock, { real }: Target): Promise<"ignored" | "as_first_kept" | undefined> {
  for (const checkout of lock.sandbox.checkouts) {
    const { tree, state } = filesOf(await lock.checkpoint(), checkout);
    const path = toBytePath(relative(checkout.folder, real));
    const first = new Map(state.private).get(path);
    if (first === undefined && isWithin(tree.ignored(), path)) return "ignored";
    if (first && sameNode(first, tree.get(path))) return "as_first_kept";
  }
  return undefined;
}

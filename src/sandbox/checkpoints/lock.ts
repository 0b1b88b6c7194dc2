import { crashPoint } from "../../core/crash-point.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { setPlacement } from "../../store/coordination/runners.ts";
import type { Db } from "../../store/db/schema.ts";
import { putBlobs } from "../../store/files/blobs.ts";
import { insertCheckpoint } from "../../store/files/checkpoints.ts";
import { type Landing, type SandboxChanges, updateSandbox } from "../../store/files/sandboxes.ts";
import { moveBranch } from "../git/pins/pins.ts";
import { type Checkpoint, cacheCheckpoint, type Draft, filesOf, loadCheckpoint } from "./checkpoint.ts";
import { writtenAfter } from "./runner.ts";
import { Sandbox } from "./sandbox.ts";

/** Runs `write` in a transaction, together with whatever else must commit with it. */
export type Transact = (write: (tx: Db) => Promise<void>) => Promise<unknown>;

export interface SandboxUpdate extends Omit<SandboxChanges, "checkpointId"> {
  /** The new checkpoint of the sandbox. */
  readonly draft?: Draft;
}

export async function storeDraft(tx: Db, draft: Draft): Promise<void> {
  await putBlobs(tx, draft.blobs);
  await insertCheckpoint(tx, draft.record);
}

/** The right to change a sandbox. Every function that changes one takes this lock, which `lockSandbox` returns. */
export class SandboxLock implements AsyncDisposable {
  /** The landings of a killed merge that were finished when this lock was taken. */
  finishedLandings: readonly Landing[] = [];
  readonly #lease: Lease;
  #sandbox: Sandbox;

  constructor(sandbox: Sandbox, lease: Lease) {
    this.#sandbox = sandbox;
    this.#lease = lease;
  }

  get sandbox(): Sandbox {
    return this.#sandbox;
  }

  checkpoint(): Promise<Checkpoint> {
    return loadCheckpoint(this.#sandbox);
  }

  async commit({ draft, ...rest }: SandboxUpdate, transact?: Transact): Promise<void> {
    const { runtime, record } = this.#sandbox;
    const asked = draft ? { ...rest, checkpointId: draft.checkpoint.id } : rest;
    const written = writtenAfter(this.#sandbox, asked);
    const changes = written ? { ...asked, written } : asked;
    await (transact ?? runtime.store.transaction)(async (tx) => {
      if (Object.keys(changes).length === 0) return;
      await this.#lease.fence(tx);
      if (draft) await storeDraft(tx, draft);
      await updateSandbox(tx, record.id, changes);
      // A sandbox's runs go to the runner that has its folder.
      if (written?.runner && written.runner !== record.written?.runner)
        await setPlacement(tx, record.id, written.runner);
    });
    this.#sandbox = new Sandbox(runtime, { ...record, ...changes });
    if (!draft) return;
    cacheCheckpoint(this.#sandbox, draft.checkpoint);
    crashPoint("checkpoint_committed");
    await this.publish();
  }

  /** Commits the update in one transaction with what `along` writes first. */
  commitWith(update: SandboxUpdate, along: (tx: Db) => Promise<unknown>): Promise<void> {
    return this.commit(update, (write) =>
      this.#sandbox.runtime.store.transaction((tx) => along(tx).then(() => write(tx))),
    );
  }

  /** Moves each branch in the user's repository to its checkout's HEAD. After a failure, the next holder retries. */
  async publish(): Promise<void> {
    for (const checkout of this.#sandbox.checkouts.filter(({ isMirrored }) => !isMirrored)) {
      const { branch, published } = checkout.record;
      const head = branch && filesOf(await this.checkpoint(), checkout).state.head;
      if (!branch || !head || head === published) continue;
      if (await moveBranch(checkout, { branch, published }, head).catch(() => "failed")) continue;
      const moved = { ...checkout.record, published: head };
      await this.commit({ checkouts: this.#sandbox.record.checkouts.with(checkout.position, moved) });
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#lease[Symbol.asyncDispose]();
  }
}

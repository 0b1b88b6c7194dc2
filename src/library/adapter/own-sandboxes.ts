// Offshoot's sandboxes as `sandboxOps`. Each sandbox belongs to a session that never runs, so it can be diffed and merged.
import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, posix, resolve } from "node:path";
import { ensure, isText } from "../../app/definitions/check.ts";
import type { Scope } from "../../app/scope.ts";
import { noSuch } from "../../core/errors.ts";
import { planFork } from "../../sandbox/create.ts";
import { shutDown } from "../../sandbox/shutdown.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { currentSandbox } from "../../sessions/files/files-now.ts";
import { folderOf } from "../../sessions/files/folder.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import { planFiles } from "../../sessions/lifecycle/plan-files.ts";
import { type SessionPlan, storeSession } from "../../sessions/lifecycle/store-session.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { WithStore } from "../../store/store.ts";
import { locateToWrite } from "../../tools/files/paths.ts";
import { Session } from "../session.ts";
import type { CreateSandboxOptions, SandboxOps } from "./types.ts";

export interface OwnSandboxOptions {
  /** A folder in the repository that new sandboxes are checkouts of. */
  readonly repo: string;
  /** The commit that they start from. By default `HEAD`. */
  readonly base?: string;
}

export interface OwnSandboxOps extends SandboxOps {
  /** Takes a checkpoint. */
  snapshotSandbox(sandboxId: string): Promise<{ readonly sandboxId: string; readonly checkpointId: string }>;
  /** The sandbox's folder, written first if need be: also after `destroySandbox`, which keeps the checkpoints. */
  path(sandboxId: string | undefined): Promise<string>;
  /** The session that the sandbox belongs to, for `exec`, `diff`, `merge` and `remove`. */
  getSession(sandboxId: string | undefined): Promise<Session>;
}

export function ownSandboxOps(scope: Scope, options: OwnSandboxOptions): OwnSandboxOps {
  const { runtime } = scope;
  const withOwner = <Value>(id: string | undefined, work: (owner: SessionRecord) => Promise<Value> | Value) =>
    scope.run(async () => work(await ownerOf(runtime, id)));
  // Closing cancels runs and waits for them, so a sandbox's shutdown must still be admitted.
  const end = (id: string, mode: "destroy" | "pause") =>
    scope.track(ownerOf(runtime, id).then((owner) => shutDown(runtime, owner, mode)));
  return {
    createSandbox: (given) => scope.run(() => create(runtime, options, given)),
    destroySandbox: (id) => end(id, "destroy"),
    pauseSandbox: (id) => end(id, "pause"),
    snapshotSandbox: (sandboxId) =>
      withOwner(sandboxId, async (owner) => {
        const { checkpointId } = (await currentSandbox(runtime, owner)).record;
        return { sandboxId, checkpointId };
      }),
    forkSandbox: (id) =>
      withOwner(id, async (owner) => {
        const source = await currentSandbox(runtime, owner);
        const fork = await establishOwner(runtime, {
          forkedFrom: { sessionId: owner.id, seq: 0 },
          branchIn: source.main.record.repository.gitDir,
          sandbox: async (place) => planFork(source, source.record.checkpointId, place),
        });
        return sandboxIdOf(fork);
      }),
    path: (id) => withOwner(id, (owner) => folderOf(runtime, owner)),
    getSession: (id) => withOwner(id, (owner) => new Session(scope, owner)),
  };
}

async function ownerOf({ store }: WithStore, sandboxId: string | undefined): Promise<SessionRecord> {
  const owner = isText(sandboxId) && (await listSessions(store.db, { sandboxId })).at(-1);
  if (owner) return owner;
  throw noSuch("sandbox", String(sandboxId), "Pass the sandboxId of a run or a session.");
}

async function establishOwner(
  runtime: SandboxRuntime,
  files: Pick<SessionPlan, "branchIn" | "sandbox" | "forkedFrom">,
) {
  const settings = { model: "none", agent: { name: "sandbox", inCode: true } } as const;
  return (await storeSession(runtime, { ...files, title: "A sandbox", settings })).session;
}

async function create(
  runtime: SandboxRuntime,
  options: OwnSandboxOptions,
  { initialFiles = {} }: CreateSandboxOptions = {},
) {
  const repo = isText(options?.repo) && resolve(runtime.caller.cwd, options.repo);
  ensure(
    repo && existsSync(repo),
    `There is no folder ${options?.repo}.`,
    "Pass the path of a git repository as repo.",
  );
  const files = Object.entries(initialFiles).map(([path, content]) => ({ path: insideSandbox(path), content }));
  const plan = await planFiles(runtime, realpathSync(repo), { base: options.base });
  const owner = await establishOwner(runtime, plan);
  try {
    for (const { path, content } of files) {
      const folder = await folderOf(runtime, owner);
      // Finding a path, which keeps to the sandbox through symlinks too, needs only the folder.
      const { real } = await locateToWrite({ folder }, path);
      mkdirSync(dirname(real), { recursive: true });
      writeFileSync(real, content);
    }
    if (files.length > 0) await currentSandbox(runtime, owner);
  } catch (error) {
    // The caller never learns the sandbox's id, so nobody else could remove it.
    await shutDown(runtime, owner, "destroy");
    throw error;
  }
  return { sandboxId: sandboxIdOf(owner) };
}

/** A leading `/` stands for the sandbox's folder. */
function insideSandbox(given: string): string {
  const path = posix.normalize(given.replace(/^\/+/, ""));
  const isInside = ![".", ".."].includes(path.split("/")[0] ?? "");
  ensure(isInside, `The initial file '${given}' is not inside the sandbox.`, "Give a path in its folder.");
  return path;
}

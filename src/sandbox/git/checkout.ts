import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { OffshootError } from "../../core/errors.ts";
import type { FileSettings } from "../../core/file-settings.ts";
import { type BytePath, childOf, toText } from "../../core/files.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { isStandalone } from "../../store/files/repositories.ts";
import type { CheckoutRecord } from "../../store/files/sandboxes.ts";
import { removeFolder } from "../system/disk.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import { Git } from "./git.ts";
import { mirrorFolder } from "./sharing/mirror.ts";

type SandboxLocation = Pick<Checkout, "runtime" | "sandboxId" | "folder" | "stateFolder" | "here"> & {
  readonly isStrict?: boolean;
};

/** Whatever the user's settings, our work trees are never sparse, and their index is one file. */
export const fullTreeSettings = [
  "core.bare=false",
  "core.sparseCheckout=false",
  "core.splitIndex=false",
  "index.sparse=false",
];

/**
 * One repository's folder in a sandbox, and the ways to run git on it. An agent can write its checkout's config, and
 * config can name programs, so every call that touches files runs under the user's config instead.
 */
export class Checkout {
  readonly runtime: SandboxRuntime;
  readonly sandboxId: string;
  readonly record: CheckoutRecord;
  readonly position: number;
  readonly here: boolean;
  readonly isStrict: boolean;
  readonly folder: string;
  readonly stateFolder: string;
  /** The checkout's own git directory. In the user's own folder, it holds only the objects that we make. */
  readonly gitDir: string;
  #includeRules: Ignore | undefined;

  constructor(location: SandboxLocation, record: CheckoutRecord, position: number) {
    this.runtime = location.runtime;
    this.sandboxId = location.sandboxId;
    this.record = record;
    this.position = position;
    this.here = location.here;
    this.isStrict = location.isStrict ?? false;
    this.folder = join(location.folder, record.dir);
    this.stateFolder = join(location.stateFolder, `checkout-${position}`);
    this.gitDir = join(this.stateFolder, "git");
  }

  /** Whether the user's repository is on another machine, so that `user` is a mirror of it. */
  get isMirrored(): boolean {
    return this.record.repository.path === mirrorFolder(this.runtime.home, this.record.repository.id);
  }

  /** Whether the checkout started from files that a program gave, so that no repository or folder of a user's is behind it. */
  get isStandalone(): boolean {
    return isStandalone(this.record.repository);
  }

  /** The work tree that the session started in, or else the main one. The session uses its git settings. */
  get userFolder(): string {
    const { userFolder, repository } = this.record;
    return !this.isMirrored && existsSync(join(userFolder, ".git")) ? userFolder : repository.path;
  }

  /** Git in the user's repository. For a plain folder, the checkout's git directory stands in. */
  get user(): Git {
    const { path, gitDir } = this.record.repository;
    if (gitDir && !existsSync(gitDir)) {
      const hint = phrase`If it has moved, try again from inside it. If it is gone, use ${action("forceRemove")}.`;
      throw new OffshootError("not_a_repository", `The repository is no longer at ${path}.`, hint);
    }
    const cwd = gitDir ? path : this.gitDir;
    return Git.in(cwd, this.runtime.caller.env).with({ env: { GIT_DIR: gitDir ?? this.gitDir, GIT_WORK_TREE: cwd } });
  }

  /** Git with the user's refs, config and identity, which writes new objects to the checkout instead. */
  get objects(): Git {
    return this.user.with({ env: { GIT_OBJECT_DIRECTORY: join(this.gitDir, "objects") } });
  }

  workTree(folder: string, index: string = join(this.gitDir, "index")): Git {
    const env = { GIT_WORK_TREE: folder, GIT_INDEX_FILE: index };
    return this.objects.with({ cwd: folder, env, config: [...fullTreeSettings, "core.safecrlf=false"] });
  }

  /** Git in the directory that the agent's own git sees. Use it only for refs. */
  get refs(): Git {
    const { gitDir } = this.record.repository;
    return untrustedGit(this.runtime, this.here && gitDir ? join(this.folder, ".git") : this.gitDir);
  }

  /** Formats a path as people and models know it, relative to the sandbox's folder. */
  readonly display = (path: BytePath): string => childOf(this.record.dir, toText(path));

  /** What `display` puts before a path. */
  get prefix(): string {
    return this.record.dir && `${this.record.dir}/`;
  }

  /** Whether `.worktreeinclude` names a path, as a file or as a folder. */
  isIncluded(path: BytePath): boolean {
    if (!this.record.includeRules) return false;
    this.#includeRules ??= ignore({ ignorecase: false, allowRelativePaths: true }).add(this.record.includeRules);
    return this.#includeRules.ignores(toText(path)) || this.#includeRules.ignores(`${toText(path)}/`);
  }

  fileSettings(): Promise<FileSettings> {
    return this.runtime.fileSettings(this.record.repository.path);
  }

  /** An empty folder that is removed at the end of the scope. */
  scratch(): { readonly path: string } & Disposable {
    mkdirSync(this.stateFolder, { recursive: true });
    const path = mkdtempSync(join(this.stateFolder, "scratch-"));
    return { path, [Symbol.dispose]: () => removeFolder(path) };
  }

  /** An empty work tree with an index of its own, which is removed at the end of the scope. */
  scratchWorkTree(): { readonly folder: string; readonly git: Git } & Disposable {
    const scratch = this.scratch();
    const folder = join(scratch.path, "files");
    mkdirSync(folder);
    const git = this.workTree(folder, join(scratch.path, "index"));
    return { folder, git, [Symbol.dispose]: scratch[Symbol.dispose] };
  }
}

/** Git in a directory whose config an agent may have written: it reaches no remote, so it starts no helper. */
export function untrustedGit(runtime: Pick<SandboxRuntime, "caller">, gitDir: string): Git {
  return Git.in("/", runtime.caller.env).with({ env: { GIT_DIR: gitDir, GIT_ALLOW_PROTOCOL: "none" } });
}

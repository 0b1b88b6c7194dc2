import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { Readable } from "node:stream";
import { onAbort } from "../../core/async/abort.ts";
import { type Environment, withoutGitLocations, withoutSecrets } from "../../core/environment.ts";
import { diskFull, OffshootError, orUndefined, systemCode, unsupported } from "../../core/errors.ts";

export interface GitOptions {
  readonly input?: string | Buffer | Readable;
  /** The exit codes besides 0 that are answers and not failures. */
  readonly allow?: readonly number[] | "any";
  /** Keeps the terminal, for a signing program that asks for a passphrase. */
  readonly interactive?: boolean;
  /** Gives the files that git writes the modes 644 and 755, whatever the user's umask. */
  readonly plainModes?: boolean;
  /** Ends git, with the helpers and hooks that it has started. */
  readonly signal?: AbortSignal;
}

export interface GitResult {
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: string;
}

/** Settings under which git runs no hooks, starts no daemon and does no maintenance. */
const bookkeeping = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.quotePath=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting]);

/** Runs git as a subprocess, with a fixed folder, environment and settings. */
export class Git {
  readonly #cwd: string;
  readonly #env: Environment;
  readonly #settings: readonly string[];

  private constructor(cwd: string, env: Environment, settings: readonly string[]) {
    this.#cwd = cwd;
    this.#env = env;
    this.#settings = settings;
  }

  /** Git as the user would get it in `cwd`, but without hooks and prompts. */
  static in(cwd: string, env: Environment): Git {
    const quiet = { GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", LC_ALL: "C" };
    return new Git(cwd, { ...withoutGitLocations(withoutSecrets(env)), ...quiet }, bookkeeping);
  }

  /** Git just as the user would get it in `cwd`, but in English, so that its messages can be matched. */
  static withHooks(cwd: string, env: Environment): Git {
    return new Git(cwd, { ...withoutGitLocations(env), LANGUAGE: "en" }, []);
  }

  with(changes: { cwd?: string; env?: Environment; config?: readonly string[] }): Git {
    const config = (changes.config ?? []).flatMap((setting) => ["-c", setting]);
    return new Git(changes.cwd ?? this.#cwd, { ...this.#env, ...changes.env }, [...this.#settings, ...config]);
  }

  spawn(args: readonly string[], options: GitOptions = {}): ChildProcessWithoutNullStreams {
    const argv = ["-C", this.#cwd, ...this.#settings, ...args];
    // In a process group of its own git outlives a Ctrl-C or a kill of ours, so it finishes and drops its locks.
    const how = { env: this.#env, cwd: "/", detached: !options.interactive };
    const child = options.plainModes
      ? spawn("/bin/sh", ["-c", 'umask 022; exec git "$@"', "git", ...argv], how)
      : spawn("git", argv, how);
    child.stdin.on("error", () => {}); // Git may exit without reading; its exit code tells why.
    if (options.input instanceof Readable) options.input.pipe(child.stdin);
    else child.stdin.end(options.input);
    return child;
  }

  async run(args: readonly string[], options: GitOptions = {}): Promise<GitResult> {
    const child = this.spawn(args, options);
    const { pid } = child;
    using _ = onAbort(options.signal, () => pid && orUndefined(() => process.kill(options.interactive ? pid : -pid)));
    const chunks: Buffer[] = [];
    child.stdout.on("data", (chunk: Buffer) => chunks.push(chunk));
    const { code, stderr } = await exitOf(child, args, options.allow);
    return { code, stdout: Buffer.concat(chunks), stderr };
  }

  /** Returns the output without its last newline. */
  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).stdout.toString().replace(/\n$/, "");
  }

  async lines(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.text(args, options)).split("\n").filter(Boolean);
  }

  /** Returns the output, or undefined if git fails or prints nothing. */
  async maybe(args: readonly string[]): Promise<string | undefined> {
    const { code, stdout } = await this.run(args, { allow: "any" });
    return (code === 0 && stdout.toString().replace(/\n$/, "")) || undefined;
  }

  async succeeds(args: readonly string[]): Promise<boolean> {
    return (await this.run(args, { allow: "any" })).code === 0;
  }

  /** The fields of `-z` output, with one character for each byte, since paths need not be UTF-8. */
  async fields(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).stdout.toString("latin1").split("\0").slice(0, -1);
  }
}

/** Waits for a spawned git, and turns a failure into an error that quotes it. */
export function exitOf(
  child: ChildProcessWithoutNullStreams,
  args: readonly string[],
  allow: GitOptions["allow"] = [],
): Promise<{ code: number; stderr: string }> {
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr += text;
  });
  return new Promise((resolve, reject) => {
    child.on("error", (cause) => {
      if (systemCode(cause) !== "ENOENT") return reject(cause);
      reject(unsupported("Git is not installed.", "Install git 2.38 or later.", { cause }));
    });
    child.on("close", (status) => {
      const code = status ?? 128;
      if (code === 0 || allow === "any" || allow.includes(code)) return resolve({ code, stderr });
      if (stderr.includes("No space left on device")) return reject(diskFull(stderr));
      const message = `git ${args[0]} failed: ${stderr.trim() || `exit code ${code}`}`;
      reject(new OffshootError("git_failed", message, "Fix what git reports, then run the command again."));
    });
  });
}

/** Builds the input for a `-z` option, from strings with one character for each byte. */
export const nulSeparated = (fields: Iterable<string>): Buffer =>
  Buffer.from(Array.from(fields, (field) => `${field}\0`).join(""), "latin1");

export const lineSeparated = (lines: Iterable<string>): string => Array.from(lines, (line) => `${line}\n`).join("");

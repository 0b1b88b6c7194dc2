import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import { badInput, systemCode } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { commandEnvironment } from "../../exec/commands/shell-config.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { agentShell, unconfinedShell } from "../../sandbox/folders/commands/shell.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { useResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";

/** Returns the session's folder, after writing it if needed. */
export async function folderOf(runtime: SandboxRuntime, session: SessionRecord): Promise<string> {
  return (await readySandbox(runtime, sandboxIdOf(session))).folder;
}

export interface ExecOptions {
  /** The file descriptor for the command's stdout. */
  readonly stdout: number;
  /** Is given the command's process, so that signals can be passed on. */
  onStart(child: ChildProcess): void;
}

/** Runs a person's own command in the folder, unconfined and on their terminal. Returns its exit code. */
export async function execInSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  argv: readonly string[],
  options: ExecOptions,
): Promise<number> {
  const sandboxId = sandboxIdOf(session);
  await using _ = await runtime.store.leases.tryAcquire(useResource(sandboxId, newId()));
  const shell = await unconfinedShell(await readySandbox(runtime, sandboxId));
  // One argument that is no plain program name, as in `exec S -- 'npm test | tail'`, is meant for a shell.
  const [program = "", ...args] =
    argv.length === 1 && /[\s|&;<>$*]/.test(argv[0] ?? "") ? ["/bin/sh", "-c", ...argv] : argv;
  const child = spawn(program, args, {
    cwd: shell.folder,
    env: commandEnvironment(shell),
    stdio: [0, options.stdout, 2],
  });
  options.onStart(child);
  return await new Promise((resolve, reject) => {
    child.on("exit", (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    child.on("error", (cause) => {
      const reason = systemCode(cause) === "ENOENT" ? "there is no such program" : cause.message;
      const message = `Cannot run '${program}': ${reason}.`;
      reject(badInput(message, "Check its name, and your PATH.", { cause }));
    });
  });
}

/** As `execInSession`, but runs a shell command and returns its output. In a strict sandbox it is isolated too. */
export async function runInSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  command: string,
  options: { timeoutMs?: number; signal?: AbortSignal },
): Promise<{ exitCode: number | null; output: string }> {
  const sandboxId = sandboxIdOf(session);
  await using _ = await runtime.store.leases.tryAcquire(useResource(sandboxId, newId()));
  const sandbox = await readySandbox(runtime, sandboxId);
  // A host's command, such as `npm run build`, runs code that the sandbox's agent wrote.
  const shell = sandbox.isStrict
    ? { ...(await agentShell(sandbox, { network: session.settings.network ?? true })), secrets: undefined }
    : await unconfinedShell(sandbox);
  const { exitCode, output } = await runtime.commands.run(shell, command, { ...options, id: newId() });
  return { exitCode, output };
}

// The command with which race and bisect check whether files are good.
import { loadConfig } from "../agents/config.ts";
import { badInput } from "../core/errors.ts";
import { action, option, phrase } from "../core/hints/phrase.ts";
import { newId } from "../core/ids.ts";
import { wellFormed } from "../core/text/text.ts";
import { cachesSeenIn } from "../sandbox/checkpoints/areas.ts";
import { save } from "../sandbox/checkpoints/capture/capture.ts";
import { type Checkpoint, filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../sandbox/checkpoints/lock.ts";
import { planRestore } from "../sandbox/checkpoints/restore/plan.ts";
import { restorePlans } from "../sandbox/checkpoints/restore/restore.ts";
import { agentShell } from "../sandbox/folders/commands/shell.ts";
import { ensureFolder } from "../sandbox/folders/folder.ts";
import { since } from "../sandbox/local/prune-caches.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { CheckResult } from "../store/conversation/races.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

export const defaultTimeoutSeconds = 1800;
export const maxTimeoutSeconds = 24 * 3600;
export const keptOutputChars = 32_000;

/** Returns the `given` command, or else the config's. */
export async function checkCommandOf({ home }: Pick<Runtime, "home">, repository: string | undefined, given?: string) {
  const { config, untrusted } = given === undefined ? await loadConfig({ home, repository }) : { config: undefined };
  const command = given ?? config?.check;
  if (command?.includes("\0")) throw badInput("The check holds a NUL character.", "Remove it.");
  if (command?.trim()) return command;
  const hint = untrusted
    ? phrase`Give one, as in ${option("check")}. ${untrusted} is not used until you run ${action("trust")}.`
    : phrase`Give one, as in ${option("check")}, or set 'check' in .offshoot/config.yaml.`;
  throw badInput("There is no command to check the work with.", hint);
}

export function timeoutOf(seconds = defaultTimeoutSeconds): number {
  if (typeof seconds === "number" && seconds > 0 && seconds <= maxTimeoutSeconds) return seconds;
  const hint = `Give a number of seconds above 0, up to ${maxTimeoutSeconds}.`;
  throw badInput(`The time limit cannot be ${seconds}.`, hint);
}

/** A check runs code that an agent wrote, so it is confined as that session's commands are. */
export async function runCheck(
  lock: SandboxLock,
  { settings }: SessionRecord,
  command: string,
  { timeoutMs, signal }: { timeoutMs?: number; signal?: AbortSignal },
): Promise<CheckResult> {
  await ensureFolder(lock, signal);
  const shell = await agentShell(lock.sandbox, { network: settings.network ?? true });
  // The command's own summary of long output is worded for a model, and names a log that will be gone.
  let [output, isCut] = ["", false];
  const onOutput = (text: string) => {
    isCut ||= output.length + text.length > keptOutputChars;
    output = (output + text).slice(-keptOutputChars);
  };
  const result = await lock.sandbox.runtime.commands.run(shell, command, { id: newId(), timeoutMs, signal, onOutput });
  const exitCode = result.ending === "exited" ? result.exitCode : null;
  const shown = result.cut ? `${isCut ? "[The start is left out.]\n" : ""}${output}` : result.output;
  return { passed: exitCode === 0, exitCode, output: wellFormed(shown) };
}

/** Restores the files of `target`, which also removes what a check has left, and what caches gained since `time`. */
export async function resetTo(lock: SandboxLock, target: Checkpoint, time: number): Promise<void> {
  const now = await save(lock);
  const { checkouts } = lock.sandbox;
  if (now.id === target.id && checkouts.every((checkout) => cachesSeenIn(checkout).length === 0)) return;
  const plans = checkouts.map((checkout) => planRestore(filesOf(now, checkout), filesOf(target, checkout)));
  await restorePlans(lock, now, plans, { undone: since(time) });
}

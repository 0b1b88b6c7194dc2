import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** How to find all that a command started. */
export interface Processes {
  /** The id of its first process, and so of its group and session. Undefined once that id may be someone else's. */
  readonly leader: number | undefined;
  /** The value of `markVariable` in its environment, which follows a process that leaves the group. */
  readonly mark: string;
}

export const markVariable = "OFFSHOOT_COMMAND";

/** Between SIGTERM and SIGKILL: time enough for git to drop its locks. */
const terminateGraceMs = 1000;
/** A process in uninterruptible sleep outlasts SIGKILL, but it runs no more code of its own. */
const killWaitMs = 5000;
const pollMs = 1;

const hasProc = existsSync("/proc/self/stat");

/** The command's live processes. With no /proc that is at most one negative id, which stands for its group. */
export function living({ leader, mark }: Processes): number[] {
  if (!hasProc) return leader !== undefined && send(-leader, 0) ? [-leader] : [];
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      if (!pid || pid === process.pid) return false;
      const session = sessionOf(pid);
      if (session === undefined) return false;
      return session === leader || readProc(pid, "environ").includes(`${markVariable}=${mark}\0`);
    });
}

/** Asks the processes to end, and waits a short while for that. `killAll` then deals with those that have not. */
export async function askToEnd(processes: Processes): Promise<void> {
  // The leader is spared: if it is bubblewrap, its death kills the rest at once.
  for (const pid of living(processes)) if (pid !== processes.leader) send(pid, "SIGTERM");
  await untilGone(() => living(processes), terminateGraceMs);
}

/** Kills until nothing is left, since a process can fork between being listed and being killed. */
export async function killAll(processes: Processes): Promise<void> {
  let left = living(processes);
  // The group first, and as one, so that no shell sees its child die and goes on to its next line.
  if (processes.leader !== undefined && left.length > 0) send(-processes.leader, "SIGKILL");
  await untilGone(() => {
    if (left.length === 0) return left;
    // A dying process loses its environment, and so its mark, before it lets go of its files and ports.
    const dying = left.filter((pid) => sessionOf(pid) !== undefined);
    left = [...new Set([...dying, ...living(processes)])].filter((pid) => send(pid, "SIGKILL"));
    return left;
  }, killWaitMs);
}

export async function untilGone(left: () => readonly number[], mostMs: number): Promise<void> {
  const deadline = performance.now() + mostMs;
  for (let waitMs = pollMs; left().length > 0 && performance.now() < deadline; waitMs *= 2) {
    await sleep(Math.min(waitMs, 50));
  }
}

/** Whether there was such a process, and it was ours to signal. */
export function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** The command line of a process; empty if there is none. */
export async function argumentsOf(pid: number): Promise<string> {
  if (hasProc) return readProc(pid, "cmdline");
  return new Promise((resolve) => {
    execFile("ps", ["-ww", "-o", "args=", "-p", String(pid)], (_error, stdout) => resolve(stdout));
  });
}

/** Undefined for a process that has ended, reaped or not. */
function sessionOf(pid: number): number | undefined {
  const stat = readProc(pid, "stat");
  const [state, , , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 4);
  return stat && state !== "Z" ? Number(session) : undefined;
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return ""; // It has just ended, or is another user's.
  }
}

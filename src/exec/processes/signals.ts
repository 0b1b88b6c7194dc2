import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../../core/errors.ts";

/** How to find all that a program started, from this process or another. */
export interface ProcessIds {
  /** The id of the first process, and so of its group and session. Undefined once that id may be someone else's. */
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

/** The live processes. With no /proc that is at most one negative id, which stands for its group. */
export function liveProcesses({ leader, mark }: ProcessIds): number[] {
  if (!hasProc) return leader !== undefined && sendSignal(-leader, 0) ? [-leader] : [];
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      if (!pid || pid === process.pid) return false;
      const session = sessionOf(pid);
      if (!session) return false; // Session 0 holds the kernel's threads, and nothing that we start.
      return session === leader || readProc(pid, "environ").includes(`${markVariable}=${mark}\0`);
    });
}

/** Asks the processes to end, and waits a short while for that. `killAll` then deals with those that have not. */
export async function terminateAll(
  ids: ProcessIds,
  { sparesLeader, graceMs = terminateGraceMs }: { sparesLeader: boolean; graceMs?: number },
): Promise<void> {
  for (const pid of liveProcesses(ids)) if (!sparesLeader || pid !== ids.leader) sendSignal(pid, "SIGTERM");
  await untilGone(() => liveProcesses(ids), graceMs);
}

/** Kills until nothing is left, since a process can fork between being listed and being killed. */
export async function killAll(ids: ProcessIds): Promise<void> {
  let left = liveProcesses(ids);
  // The group first, and as one, so that no shell sees its child die and continues with its next line.
  if (ids.leader !== undefined && left.length > 0) sendSignal(-ids.leader, "SIGKILL");
  await untilGone(() => {
    if (left.length === 0) return left;
    // A dying process loses its environment, and so its mark, before it closes its files and ports.
    const dying = left.filter((pid) => sessionOf(pid) !== undefined);
    left = [...new Set([...dying, ...liveProcesses(ids)])].filter((pid) => sendSignal(pid, "SIGKILL"));
    return left;
  }, killWaitMs);
}

/** Kills the marked processes that have left the session of the process `starter`, as an agent's commands do. Not our own. */
export async function killDetached(mark: string, starter: number): Promise<void> {
  const spared = [starter, process.pid].map(sessionOf);
  const detached = () => liveProcesses({ leader: undefined, mark }).filter((pid) => !spared.includes(sessionOf(pid)));
  await untilGone(() => detached().filter((pid) => sendSignal(pid, "SIGKILL")), killWaitMs);
}

async function untilGone(left: () => readonly number[], timeoutMs: number): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  for (let waitMs = pollMs; left().length > 0 && performance.now() < deadline; waitMs *= 2) {
    await sleep(Math.min(waitMs, 50));
  }
}

/** Whether there was such a process, and it was ours to signal. */
export const sendSignal = (pid: number, signal: NodeJS.Signals | 0): boolean =>
  orUndefined(() => process.kill(pid, signal)) ?? false;

/** The command line of a process; empty if there is none. */
export const argumentsOf = async (pid: number): Promise<string> =>
  hasProc ? readProc(pid, "cmdline") : askPs(pid, "args");

/** One process, as distinct from a later one with the same id. */
export interface KnownProcess {
  readonly pid: number;
  readonly started: string;
}

export const identify = async (pid: number): Promise<KnownProcess> => ({ pid, started: await startOf(pid) });

export const isAlive = async (known: KnownProcess | undefined): Promise<boolean> =>
  known !== undefined && known.started !== "" && (await startOf(known.pid)) === known.started;

/** When a process started, in a form that is only good for comparing. Empty if there is no such process. */
const startOf = async (pid: number): Promise<string> =>
  hasProc ? (statusOf(pid)?.[19] ?? "") : (await askPs(pid, "lstart")).trim();

const askPs = (pid: number, column: string): Promise<string> =>
  new Promise((resolve) => {
    const options = { env: { LC_ALL: "C", TZ: "UTC", PATH: "/bin:/usr/bin" } };
    execFile("ps", ["-ww", "-o", `${column}=`, "-p", String(pid)], options, (_error, stdout) => resolve(stdout));
  });

/** The fields of `stat` from the state on. Undefined for a process that has ended, reaped or not. */
function statusOf(pid: number): string[] | undefined {
  const stat = readProc(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 20);
  return stat && fields[0] !== "Z" ? fields : undefined;
}

function sessionOf(pid: number): number | undefined {
  const session = statusOf(pid)?.[3];
  return session === undefined ? undefined : Number(session);
}

/** Empty if the process has just ended, or is another user's. */
const readProc = (pid: number, file: string) => orUndefined(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

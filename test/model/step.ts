// One step of a sequence: its seeded choices, its calls to Offshoot, and the checks that follow each of them.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { nodeFlags } from "../support/node.ts";
import {
  checkAllChangesLanded,
  checkFolderIs,
  checkFsck,
  checkHistory,
  checkOnlyOwnChanges,
  checkUncommittedWorkIntact,
  checkUserUntouched,
  checkVersionsReachable,
  Violation,
} from "./invariants.ts";
import { afterLanding, linesOf, type Session } from "./model.ts";
import { call } from "./offshoot.ts";
import { hasFolder, readFolder, readUser } from "./world.ts";

/** Any other error is a fault. */
const refusals = ["refused", "conflict"];

export interface Operation {
  /** How likely it is in the present state. It is 0 where the operation cannot be done. */
  weight(step: Step): number;
  run(step: Step): Promise<void>;
  readonly crashPoints?: readonly string[];
}

export class Step {
  /** What was done, in words that are enough to do it by hand. */
  readonly log: string[] = [];
  /** What the summary counts. */
  readonly events: string[] = [];
  /** The crash point at which the next call is to be killed. */
  crashAt: string | undefined;
  /** Its calls open a runtime of their own. */
  isAlone = false;
  /** Runs between a crash and the command that recovers from it. */
  meanwhile = async () => {};

  constructor(
    readonly world,
    readonly model,
    readonly random,
    readonly session: Session,
  ) {}

  /** Calls Offshoot. Gives `{ value }`, `{ isRefused }` or `{ isKilled }`. */
  async attempt(request) {
    const { crashAt } = this;
    this.crashAt = undefined;
    request = { name: this.session?.name, ...request };
    const result = await (crashAt
      ? callAndCrash(this.world, request, crashAt)
      : call(this.world, request, { isAlone: this.isAlone }));
    if (result.isKilled) {
      this.log.push(`killed at ${crashAt}`);
      this.events.push(`crash: ${request.command} at ${crashAt}`);
    }
    if (result.error) {
      const { code, message, stack } = result.error;
      if (!refusals.includes(code)) throw new Violation(`${request.command} failed with ${code}`, stack);
      this.log.push(`refused: ${message}`);
      this.events.push(`refusal: ${request.command}: ${gistOf(message)}`);
      return { isRefused: true };
    }
    return result;
  }

  /** As `attempt`, for a call that has no reason to be refused. */
  async demand(request) {
    const result = await this.attempt(request);
    if (result.isRefused) throw new Violation(`${request.command} was refused`, this.log.at(-1));
    return result;
  }

  /** Checks what a crash has left, lets the user go on for a moment, and then gives the command that recovers. */
  async recover(request = { command: "path" }, merge?) {
    await this.check(merge);
    await this.meanwhile();
    this.log.push(`offshoot ${request.command}`);
    return this.demand(request);
  }

  /** The session's thread and its last entry, or nothing if there is no such session. */
  async find(name = this.session.name) {
    return (await call(this.world, { command: "find", name })).value;
  }

  readFolder(session = this.session) {
    return readFolder(this.world, session.folder);
  }

  /** The folder, if there is one, must be as the model has it. */
  async checkFolder(session = this.session) {
    if (!hasFolder(session)) return;
    const folder = await this.readFolder(session);
    checkFolderIs(folder, session.now);
    session.now = { ...session.now, ...folder };
  }

  /** After something that Offshoot or the agent did. Only a `merge` may have changed what is the user's. */
  async check(merge?: { isStaged: boolean; isDone?: boolean }) {
    const { world, model } = this;
    const before = model.user;
    const after = await readUser(world, before);
    if (after.gitStamp !== before.gitStamp) await checkFsck(world);
    if (merge) await this.#checkMerge(before, after, merge);
    else checkUserUntouched(before, after);
    this.#remember(after);
    await checkVersionsReachable(world, model);
  }

  /** After something that the user did in their own repository. */
  async checkAfterUser() {
    const { world, model } = this;
    const before = model.user;
    this.#remember(await readUser(world, before));
    if (model.user.gitStamp === before?.gitStamp) return;
    await checkFsck(world);
    await checkVersionsReachable(world, model);
  }

  async #checkMerge(before, after, { isStaged, isDone }) {
    const { session, model } = this;
    checkUncommittedWorkIntact(before, after, session.now.staged);
    const hasMoved = after.tips.main !== before.tips.main;
    if (isStaged && hasMoved) throw new Violation("a merge with --no-commit moved main", after.tips.main);
    if (!isStaged && !hasMoved && isDone) checkUserUntouched(before, after);
    const [from, to] = isStaged ? [before.index, after.index] : [before.main, after.main];
    const hasLanded = hasMoved || JSON.stringify(from) !== JSON.stringify(to);
    if (hasLanded) checkOnlyOwnChanges(session.now, from, to);
    if (hasMoved) await checkHistory(this.world, model, before, after);
    if (hasMoved || isDone) checkAllChangesLanded(model, session.now, to, { isStaged });
    if (!hasLanded) return;
    session.now = afterLanding(session.now, { from, to, isStaged });
    this.log.push("landed");
    this.events.push(`landed: ${isStaged ? "staged" : "committed"}`);
  }

  #remember(user) {
    this.model.user = user;
    for (const line of [...linesOf(user.main), ...linesOf(user.index)]) this.model.userHasHad.add(line);
  }
}

/** A refusal's first sentence, without the names of sessions and files. */
const gistOf = (message: string) =>
  message
    .split(/\.\s|\.$|:/)[0]
    .replace(/\bs\d+\b/g, "SESSION")
    .replace(/(\S*\/\S*|\b(one|two|picture|notes\.log)\b\S*)(,? (and )?(\S*\/\S*|(one|two|picture)\b\S*))*/g, "PATH");

/** Makes the call in a process of its own, which gets a real SIGKILL if it comes to that point. */
function callAndCrash(world, request, point: string) {
  const args = [...nodeFlags, join(world.scratch, "code/crashing.cjs"), JSON.stringify({ world, request })];
  return new Promise((resolve, reject) => {
    execFile(process.execPath, args, { env: { ...world.env, OFFSHOOT_CRASH_AT: point } }, (error, stdout) => {
      if (error?.signal === "SIGKILL") resolve({ isKilled: true });
      else if (error) reject(error);
      else resolve(JSON.parse(stdout));
    });
  });
}

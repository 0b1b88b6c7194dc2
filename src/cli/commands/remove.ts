import { badInput } from "../../core/errors.ts";
import { listSome } from "../../core/text/text.ts";
import { findSession } from "../../sessions/find.ts";
import { type RemovalConsent, UnmergedWorkError } from "../../sessions/removal/consent.ts";
import { removeSessions } from "../../sessions/removal/remove.ts";
import { undoRemoveSession } from "../../sessions/removal/undo.ts";
import { findTask } from "../../tasks/find.ts";
import { removeTasks } from "../../tasks/remove.ts";
import { undoRemoveTask } from "../../tasks/undo-remove.ts";
import { viewTask } from "../../tasks/views.ts";
import { viewSession } from "../../views/session.ts";
import type { Cli } from "../cli.ts";
import { agreesToContinue } from "../confirm.ts";
import { oneLine, printNext } from "../print/layout.ts";
import type { Screen } from "../print/screen.ts";

interface RemoveFlags {
  readonly force?: boolean;
  readonly undo?: boolean;
  readonly name?: string;
}

const untilGc = "bring it back, until the next gc";

export async function sessions(cli: Cli, names: readonly string[], flags: RemoveFlags): Promise<void> {
  const undone = oneToUndo(names, flags);
  const runtime = await cli.open({ freesSpace: !flags.undo });
  if (undone !== undefined) {
    const view = await viewSession(runtime, await undoRemoveSession(runtime, undone, { name: flags.name }));
    return cli.result(view, (out) => out.line(`Brought back ${view.name}.`));
  }
  const found = await Promise.all(names.map((name) => findSession(runtime, name)));
  const removed = await withConsent(cli, flags, (consent) => removeSessions(runtime, found, consent));
  if (!removed) return;
  cli.result(names.length === 1 ? removed[0] : removed, (out) => {
    for (const { name, dropped } of removed) {
      const paths = oneLine(listSome(dropped));
      out.line(`Removed ${name}.${paths && ` These paths, which no merge takes, went with its folder: ${paths}.`}`);
    }
    printNext(out, [[`offshoot rm --undo ${removed.length === 1 ? removed[0]?.name : "NAME"}`, untilGc]]);
  });
}

export async function tasks(cli: Cli, given: readonly string[], flags: RemoveFlags): Promise<void> {
  const undone = oneToUndo(given, flags);
  const runtime = await cli.open({ freesSpace: !flags.undo });
  if (undone !== undefined) {
    const view = await viewTask(runtime, (await undoRemoveTask(runtime, undone)).id);
    return cli.result(view, (out) => out.line(`Brought back task ${view.number}.`));
  }
  const found = await Promise.all(given.map((each) => findTask(runtime.store.db, each)));
  const removed = await withConsent(cli, flags, async (consent) => {
    await removeTasks(runtime, found, consent);
    return found.map(({ id, number }) => ({ id, number, removed: true }));
  });
  if (!removed) return;
  cli.result(given.length === 1 ? removed[0] : removed, (out) => {
    for (const { number } of removed) out.line(`Removed task ${number}.`);
    printNext(out, [[`offshoot task rm --undo ${removed.length === 1 ? removed[0]?.number : "NUMBER"}`, untilGc]]);
  });
}

function oneToUndo(given: readonly string[], { undo, force, name }: RemoveFlags): string | undefined {
  if (!undo && name !== undefined) throw badInput("--name goes with --undo.", "Add --undo, or leave --name out.");
  if (undo && force) throw badInput("--undo overwrites nothing, so it takes no --force.", "Leave --force out.");
  if (undo && given.length > 1) throw badInput("--undo brings back one at a time.", "Run it once for each.");
  return undo ? given[0] : undefined;
}

/** On a terminal, a refusal over unmerged work turns into a question. Undefined if the answer is no. */
async function withConsent<Result>(
  cli: Cli,
  { force }: RemoveFlags,
  attempt: (consent: RemovalConsent) => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await attempt({ force });
  } catch (error) {
    if (!(error instanceof UnmergedWorkError) || !cli.canAsk) throw error;
    printUnmerged(cli.err, error.unmerged);
    return (await agreesToContinue(cli.err)) ? attempt({ confirmed: error.unmerged.map(({ id }) => id) }) : undefined;
  }
}

function printUnmerged(screen: Screen, unmerged: UnmergedWorkError["unmerged"]): void {
  for (const [index, { owner, name, reason }] of unmerged.entries()) {
    if (owner !== unmerged[index - 1]?.owner) screen.line(`${owner} holds unmerged work:`);
    screen.line(`  ${oneLine(name)}${reason ? screen.paint("yellow", ` (${reason}; no undo brings it back)`) : ""}`);
  }
  screen.line("Removing gives that up. --undo brings it back until the next gc.");
}

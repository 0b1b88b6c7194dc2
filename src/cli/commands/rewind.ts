import { badInput } from "../../core/errors.ts";
import { countChanges, hasChanges } from "../../core/file-changes.ts";
import { listSome, printable } from "../../core/text/text.ts";
import { Unconfirmed } from "../../sessions/rewind/consent.ts";
import { type RewindOptions, type RewindResult, rewindSession } from "../../sessions/rewind/rewind.ts";
import type { Cli } from "../cli.ts";
import { agreesToContinue } from "../confirm.ts";
import { oneLine, printNext, printPaths } from "../print/layout.ts";
import { printHandedBack } from "../print/outcome.ts";
import type { Screen } from "../print/screen.ts";

interface RewindFlags extends Pick<RewindOptions, "dryRun" | "force"> {
  readonly to?: string;
  readonly before?: string;
  readonly undo?: boolean;
}

export async function rewind(cli: Cli, name: string, flags: RewindFlags): Promise<void> {
  const { to, before, undo, dryRun, force } = flags;
  const destination = to !== undefined ? { at: to } : before !== undefined ? { before } : undo && "undo";
  const hint = `Give --to REF, --before REF or --undo. 'offshoot show ${oneLine(name)}' lists the entries.`;
  if (!destination) throw badInput("Say where to rewind to.", hint);
  const [runtime, session] = await cli.find(name);
  const attempt = (confirmed?: readonly string[]) =>
    rewindSession(runtime, session, destination, { dryRun, force, confirmed });

  // A refusal changes nothing and has the list, so no preview is needed, which would scan the folder once more.
  const result = await attempt().catch(async (error: unknown) => {
    if (!(cli.canAsk && error instanceof Unconfirmed)) throw error;
    cli.err.line("This overwrites or deletes these ignored paths in your own folder:");
    printPaths(cli.err, error.overwrites, Infinity);
    cli.err.line("They changed while the session's tools ran. They are saved first, and --undo brings them back.");
    return (await agreesToContinue(cli.err)) ? attempt(error.overwrites) : undefined;
  });
  if (!result) return;
  if (cli.json) for (const warning of result.warnings) cli.notice(warning);
  cli.result(result, (out) => printRewound(out, result, flags));
}

function printRewound(out: Screen, result: RewindResult, { undo, dryRun, force }: RewindFlags): void {
  const { session, changed, changedLocal, overwrites, seq, selectedText } = result;
  const verb = dryRun ? `Would ${undo ? "return" : "rewind"}` : undo ? "Returned" : "Rewound";
  const files = hasChanges(result)
    ? `, and ${dryRun ? "change" : "changed"} ${countChanges(result)}:`
    : ", with no change to its files.";
  out.line(`${verb} ${out.paint("bold", session.name)} to ${seq > 0 ? `entry ${seq}` : "its start"}${files}`);
  printPaths(out, changed, dryRun ? Infinity : undefined);
  if (changedLocal.length > 0)
    out.line(out.paint("dim", `  local: ${oneLine(listSome(changedLocal, dryRun ? Infinity : 30))}`));
  if (dryRun && overwrites.length > 0) {
    const asks = force ? "" : "ask, or need --force, to ";
    out.line(out.paint("yellow", `It would ${asks}overwrite or delete these ignored paths in your own folder:`));
    printPaths(out, overwrites, Infinity);
  }
  for (const warning of result.warnings) out.line(out.paint("yellow", printable(warning)));
  printHandedBack(out, "The prompt that came next", selectedText);
  if (!dryRun) printNext(out, [[`offshoot rewind ${session.name} --undo`, "return to how it just was"]]);
}

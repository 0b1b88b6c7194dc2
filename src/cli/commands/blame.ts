import { printable } from "../../core/text/text.ts";
import { agentTraceOf } from "../../explore/blame/agent-trace.ts";
import { type Blame, type LineRange, viewBlame } from "../../explore/blame/result.ts";
import type { Step } from "../../explore/blame/steps.ts";
import type { Cli } from "../cli.ts";
import { fit, modelName, oneLine, printNext, printTable, widthOf } from "../print/layout.ts";
import type { Screen } from "../print/screen.ts";

type BlameFlags = { readonly L?: LineRange; readonly session?: string; readonly format?: "agent-trace" };

export async function blame(cli: Cli, file: string, flags: BlameFlags): Promise<void> {
  const result = await blameFile(cli, file, flags);
  if (flags.format) cli.out.json(agentTraceOf(result));
  else cli.result(viewBlame(result), (out) => printBlame(out, result));
}

async function blameFile(cli: Cli, file: string, { L: range, session: name }: BlameFlags): Promise<Blame> {
  if (name === undefined)
    return (await import("../../explore/blame/in-checkout.ts")).blameInCheckout(await cli.open(), file, range);
  const [runtime, session] = await cli.find(name);
  const { blameInSession } = await import("../../explore/blame/in-session.ts");
  return blameInSession(runtime, session, file, { ...range, cwd: runtime.caller.cwd });
}

const maxPromptColumns = 200;

const labelOf = ({ sessionName, seq }: Step) => `${oneLine(sessionName)} #${seq}`;

/** Every line has its step, so that `grep` finds both. Each step's prompt follows the file, once. */
function printBlame(out: Screen, { lines }: Blame): void {
  const steps = [...new Set(lines.flatMap(({ step }) => step ?? []))];
  const labels = new Map(steps.map((step) => [step, labelOf(step)]));
  const width = steps.reduce((most, step) => Math.max(most, widthOf(labelOf(step))), 0);
  const digits = `${lines.at(-1)?.line}`.length;
  const rows = lines.map(({ line, text, step }) => {
    const label = (step && labels.get(step)) ?? "";
    const gutter = `${out.paint("cyan", label)}${" ".repeat(width - widthOf(label))}`;
    return `${gutter} ${out.paint("dim", `${line}`.padStart(digits))}  ${printable(text)}\n`;
  });
  out.write(rows.join(""));

  const [first] = steps;
  if (!first)
    return void (lines.length > 0 && out.line(out.paint("dim", "\nNo step is known to have written these lines.")));
  const rowOf = (step: Step) => [
    `${out.paint("cyan", labelOf(step))}${step.isRewound ? " (since rewound)" : ""}`,
    out.paint("dim", modelName(step.model ?? "MCP client")),
    fit(oneLine(step.prompt ?? ""), maxPromptColumns),
  ];
  out.line();
  printTable(out, steps.map(rowOf));
  out.line();
  const at = first.isRewound ? first.entryId : first.seq;
  printNext(out, [[`offshoot show ${first.sessionName} --at ${at}`, "read what led up to a step"]]);
}

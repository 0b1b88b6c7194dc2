import type { Agent } from "../../agents/agent.ts";
import type { RuleTarget } from "../../core/allow/rules.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import { runContextOf } from "../../core/carried.ts";
import { messageOf } from "../../core/errors.ts";
import type { OpenCall } from "../../core/fold.ts";
import { clip } from "../../core/text/text.ts";
import { readArguments } from "../../tools/arguments.ts";
import type { CallContext, HandledTool } from "../../tools/tool.ts";
import type { StepContext } from "../context.ts";
import type { Journal } from "../journal.ts";

export interface RunnableCall {
  readonly kind: "run";
  readonly open: OpenCall;
  readonly tool: HandledTool;
  readonly args: unknown;
  readonly agent: Agent;
  /** A line to add to the result. */
  readonly remark?: string;
}

export type CallPlan =
  | RunnableCall
  | { readonly kind: "ask"; readonly wants: "approval" | "answer"; readonly text: string; readonly target?: RuleTarget }
  /** The call cannot be run as written. `text` tells the model how to fix it. */
  | { readonly kind: "reject"; readonly text: string };

export const callContext = ({ entries, state }: Journal, open: OpenCall): CallContext => ({
  toolCallId: open.call.id,
  entries,
  runContext: runContextOf(state.run),
});

/** Decides what to do with a call. `input` is its arguments, as JSON. */
export async function planCall(
  { journal, signal }: StepContext,
  agent: Agent,
  open: OpenCall,
  input: string,
): Promise<CallPlan> {
  const { name } = open.call;
  const reject = (text: string) => ({ kind: "reject", text: `Invalid tool call. ${text}` }) as const;
  const tool = agent.tools.find((candidate) => candidate.name === name);
  if (!tool) {
    const names = agent.tools.map((known) => known.name).join(", ");
    return reject(
      `There is no tool named ${JSON.stringify(clip(name, 80))}. ${names ? `You have: ${names}.` : "You have none."}`,
    );
  }

  let json: unknown;
  try {
    json = input.trim() || open.cutOff ? JSON.parse(input) : {};
  } catch (error) {
    return reject(
      open.cutOff
        ? "The arguments were cut off by the output limit, so the call was not run. Do the work in smaller pieces."
        : `The arguments are not valid JSON (${clip(messageOf(error), 200)}), so the call was not run. Send it again.`,
    );
  }
  const parsed = await readArguments(tool, json);
  if (parsed.problems !== undefined) {
    return reject(
      `The arguments are invalid, so the call was not run. Fix them and send it again.\n${parsed.problems}`,
    );
  }

  if (tool.question) return { kind: "ask", wants: "answer", text: tool.question(parsed.value) };
  let needsApproval = !open.approved && agent.approve.includes(name);
  try {
    if (!open.approved && tool.needsApproval)
      needsApproval ||= await withStopGrace(signal, async () =>
        Boolean(await tool.needsApproval?.(parsed.value, callContext(journal, open))),
      );
  } catch (error) {
    if (signal.aborted) throw error;
    return { kind: "reject", text: `The call was not run, since its check for approval failed: ${messageOf(error)}` };
  }
  if (needsApproval) {
    return {
      kind: "ask",
      wants: "approval",
      text: `${name} ${JSON.stringify(parsed.json)}`,
      target: targetOf(name, parsed.value),
    };
  }
  return { kind: "run", open, tool, args: parsed.value, agent, remark: parsed.remark };
}

function targetOf(tool: string, args: unknown): RuleTarget {
  const { command } = Object(args);
  return tool === "bash" && typeof command === "string" ? { tool, command } : { tool };
}

// The calls of an agent that runs elsewhere, and uses our tools over MCP. Once one is an entry, the loop does the rest.
import { crashPoint } from "../../core/crash-point.ts";
import type { OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { noUsage } from "../../core/usage.ts";
import type { StepContext } from "../../loop/context.ts";
import { saveBeforeRun } from "../../loop/steps/deliver.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { hostCache } from "../../sandbox/system/host.ts";

export interface ClientCall {
  /** What the client calls itself. */
  readonly client: string;
  readonly tool: string;
  readonly args: unknown;
}

/** The arguments of the calls that are stored with masks, by the call's id. */
const unmasked = hostCache<{ input: string }>(16);

/** The arguments that the call is run with. They have any secret that a client gave, which the entry does not. */
export const inputAsMade = ({ host }: StepContext, { call }: OpenCall): string =>
  (unmasked(host).get(call.id) ?? call).input;

/** Checkpoints the edits that were made by other means, so that they are not taken for the next call's. */
export async function noteOutsideEdits(context: StepContext): Promise<void> {
  const notes = await saveBeforeRun(context);
  if (notes.length > 0) await context.journal.append(notes.map((note) => ({ ...note, runId: null })));
}

/** Appends the call, as the start of the run `runId`. */
export async function openCall(context: StepContext, runId: string, { client, tool, args }: ClientCall): Promise<void> {
  const { host, journal, signal } = context;
  await noteOutsideEdits(context);
  signal.throwIfAborted();
  const input = JSON.stringify((await secretsOf(host, journal.session.sandboxId)).maskJson(args));
  const call = { type: "tool_call", id: `call_${newId()}`, name: tool, input } as const;
  if (input !== JSON.stringify(args)) unmasked(host).set(call.id, { input: JSON.stringify(args) });
  const reply = { kind: "assistant", model: `mcp/${client}`, parts: [call], finish: "stop", usage: noUsage } as const;
  const session = journal.session.title ? undefined : { title: `${client}, over MCP` };
  await journal.append([{ ...reply, runId, byClient: true }], { session });
  crashPoint("client_call_stored");
}

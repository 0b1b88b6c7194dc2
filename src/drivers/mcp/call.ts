// The MCP driver stores the calls of an agent that runs elsewhere. Once a call is an entry, the loop does the rest.
import { defaultAgent } from "../../agents/default.ts";
import { crashPoint } from "../../core/crash-point.ts";
import type { OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import type { InboxRow, PromptInput } from "../../core/inbox.ts";
import { noUsage } from "../../core/usage.ts";
import type { StepContext } from "../../loop/context.ts";
import { extensionsFor } from "../../loop/context.ts";
import { saveBeforeRun } from "../../loop/steps/deliver.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { cachePerStore } from "../../sandbox/system/runtime.ts";

export interface ClientCall {
  /** The name that the client gives itself. */
  readonly client: string;
  readonly tool: string;
  readonly args: unknown;
}

/** The arguments of the calls that are stored with masks, by the call's id. */
const unmasked = cachePerStore<{ input: string }>(16);

/**
 * Whichever agent the session has, an MCP client gets the built-in tools, or those that extensions put in their place.
 * The call runs with any secret that the client gave, which its entry does not have.
 */
export async function resolveClientCall({ runtime, journal }: StepContext, { call }: OpenCall) {
  const { tools } = await extensionsFor(runtime, journal.session);
  const { input } = unmasked(runtime).get(call.id) ?? call;
  return { agent: { ...defaultAgent, tools: [...tools, ...defaultAgent.tools] }, input };
}

/** Stores a prompt that starts no run. The client's agent gets it with its next result. */
export function leaveMessageForClient({ journal }: StepContext, row: InboxRow<PromptInput>): Promise<void> {
  return journal.append([{ ...row.input.message, forClient: true, id: row.entryId, runId: row.runId }], {
    taking: row,
  });
}

/** Checkpoints the edits that were made by other means, so that they are not taken for the next call's. */
export async function noteOutsideEdits(context: StepContext): Promise<void> {
  const notes = await saveBeforeRun(context);
  if (notes.length > 0) await context.journal.append(notes.map((note) => ({ ...note, runId: null })));
}

/** Appends the call, as the start of the run `runId`. */
export async function openCall(context: StepContext, runId: string, { client, tool, args }: ClientCall): Promise<void> {
  const { runtime, journal, signal } = context;
  await noteOutsideEdits(context);
  signal.throwIfAborted();
  const input = JSON.stringify((await secretsOf(runtime, journal.session.sandboxId)).maskJson(args));
  const call = { type: "tool_call", id: `call_${newId()}`, name: tool, input } as const;
  if (input !== JSON.stringify(args)) unmasked(runtime).set(call.id, { input: JSON.stringify(args) });
  const reply = { kind: "assistant", model: `mcp/${client}`, parts: [call], finish: "stop", usage: noUsage } as const;
  const session = journal.session.title ? undefined : { title: `${client}, over MCP` };
  await journal.append([{ ...reply, runId, byClient: true }], { session });
  crashPoint("client_call_stored");
}

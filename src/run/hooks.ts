import type { HookContext, Hooks } from "../agents/hooks.ts";
import { unlessAbandoned } from "../core/abandon.ts";
import { callsOf } from "../core/entries.ts";
import { messageOf, OffshootError } from "../core/errors.ts";
import type { StepContext } from "./context.ts";

type HookOf<Name extends keyof Hooks> = NonNullable<Hooks[Name]>;
type Details<Name extends keyof Hooks> = Omit<Parameters<HookOf<Name>>[0], keyof HookContext>;
type Answer<Name extends keyof Hooks> = Exclude<Awaited<ReturnType<HookOf<Name>>>, void> | undefined;

/** Calls one of the agent's hooks, if it has it. */
export async function callHook<Name extends keyof Hooks>(
  { host, journal, signal }: StepContext,
  name: Name,
  details: Details<Name>,
): Promise<Answer<Name>> {
  const { id: sessionId, threadId, settings } = journal.session;
  const agent = settings.agent.inCode && host.agents.get(settings.agent.name);
  const hook = agent?.hooks?.[name] as ((event: HookContext) => Promise<Answer<Name>>) | undefined;
  if (!hook) return undefined;
  const event = { ...details, sessionId, threadId, agentName: settings.agent.name, metadata: settings.metadata ?? {} };
  try {
    return await unlessAbandoned(signal, () => hook(event));
  } catch (cause) {
    throw new OffshootError(
      "hook_failed",
      `The hook ${name} threw: ${messageOf(cause)}`,
      "Mend the hook, then send another prompt.",
      { cause },
    );
  }
}

/** Does a step that may finish a turn, and tells the hook if it has. */
export async function withTurnHook(context: StepContext, step: () => Promise<void>): Promise<void> {
  const { journal } = context;
  const before = journal.state;
  await step();
  const { run, openCalls } = journal.state;
  if (!run || openCalls.length > 0 || (before.openCalls.length === 0 && before.run?.turns === run.turns)) return;
  const reply = journal.entries.findLast((entry) => entry.kind === "assistant");
  if (reply)
    await callHook(context, "onTurnComplete", {
      turn: run.turns,
      toolCallCount: callsOf(reply).length,
      usage: reply.usage,
    });
}

// An agent's hooks are listeners under other names.
import type { HookContext, Hooks } from "../../agents/hooks.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import type { Journal } from "../journal.ts";
import type { Listener } from "./listeners.ts";
import type { AboutCall, PointName } from "./points.ts";

export type HookListeners = { readonly [Name in PointName]?: Listener<Name> };

export function hookListeners(hooks: Hooks, journal: Journal): HookListeners {
  async function call<Details, Answer>(
    name: keyof Hooks,
    hook: (event: HookContext & Details) => Answer | Promise<Answer>,
    details: Details,
    signal = new AbortController().signal,
  ): Promise<Answer> {
    const { id: sessionId, threadId, settings } = journal.session;
    const event = {
      ...details,
      sessionId,
      threadId,
      agentName: settings.agent.name,
      metadata: settings.metadata ?? {},
    };
    try {
      return await withStopGrace(signal, () => hook(event));
    } catch (cause) {
      const hint = "Fix the hook, then send another prompt.";
      throw new OffshootError("hook_failed", `The hook ${name} threw: ${messageOf(cause)}`, hint, { cause });
    }
  }
  const watch = <Details>(
    name: keyof Hooks,
    hook: (event: HookContext & Details) => unknown,
    details: Details,
    signal?: AbortSignal,
  ) => call(name, hook, details, signal).then(() => undefined);
  const about = ({ toolCallId: id, toolName: name, input: args }: AboutCall) => ({
    toolCall: { id, name, args },
    turn: journal.state.run?.turns ?? 0,
  });

  const { onSessionStart, onSessionEnd, onTurnComplete, onPreToolUse, onPostToolUse, onPostToolUseFailure } = hooks;
  return {
    agent_start: onSessionStart && ((_, signal) => watch("onSessionStart", onSessionStart, {}, signal)),
    agent_end: onSessionEnd && ((event, signal) => watch("onSessionEnd", onSessionEnd, event, signal)),
    turn_end:
      onTurnComplete &&
      (({ turn, toolCallCount, usage }, signal) =>
        watch("onTurnComplete", onTurnComplete, { turn, toolCallCount, usage }, signal)),
    tool_call:
      onPreToolUse &&
      (async (event, signal) => {
        const answer = await call("onPreToolUse", onPreToolUse, about(event), signal);
        return answer ? { block: answer.skip, input: answer.modifiedArgs } : undefined;
      }),
    tool_returned:
      onPostToolUse &&
      (({ result, durationMs, ...event }, signal) =>
        watch("onPostToolUse", onPostToolUse, { ...about(event), result, durationMs }, signal)),
    tool_threw:
      onPostToolUseFailure &&
      (async ({ error, ...event }, signal) =>
        (await call("onPostToolUseFailure", onPostToolUseFailure, { ...about(event), error }, signal)) ?? undefined),
  };
}

// An agent's hooks are listeners under other names.

import type { Hook, HookContext, Hooks } from "../../agents/hooks.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import { runContextOf } from "../../core/carried.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import type { Journal } from "../journal.ts";
import type { Listener } from "./listeners.ts";
import type { AboutCall, PointName } from "./points.ts";

export type HookListeners = { readonly [Name in PointName]?: Listener<Name> };

export function hookListeners(hooks: Hooks, journal: Journal): HookListeners {
  /** Without `answerOf` the hook only observes. */
  function listener<Event, Details, Given, Answer = never>(
    name: keyof Hooks,
    hook: Hook<HookContext & Details, Given> | undefined,
    detailsOf: (event: Event) => Details,
    answerOf?: (given: Given) => Answer,
  ) {
    if (!hook) return undefined;
    return async (event: Event, signal = new AbortController().signal) => {
      const { id: sessionId, threadId, settings } = journal.session;
      const context = { sessionId, threadId, agentName: settings.agent.name, metadata: settings.metadata ?? {} };
      const details = { ...detailsOf(event), ...context, runContext: runContextOf(journal.state.run) };
      const given = await withStopGrace(signal, () => hook(details)).catch((cause: unknown) => {
        const hint = "Fix the hook, then send another prompt.";
        throw new OffshootError("hook_failed", `The hook ${name} threw: ${messageOf(cause)}`, hint, { cause });
      });
      return given ? answerOf?.(given) : undefined;
    };
  }
  const about = ({ toolCallId: id, toolName: name, input: args }: AboutCall) => ({
    toolCall: { id, name, args },
    turn: journal.state.run?.turns ?? 0,
  });

  return {
    agent_start: listener("onSessionStart", hooks.onSessionStart, () => ({})),
    agent_end: listener("onSessionEnd", hooks.onSessionEnd, (event) => event),
    turn_end: listener("onTurnComplete", hooks.onTurnComplete, ({ turn, toolCallCount, usage }) => ({
      turn,
      toolCallCount,
      usage,
    })),
    tool_call: listener("onPreToolUse", hooks.onPreToolUse, about, (given) => ({
      block: given.skip,
      input: given.modifiedArgs,
    })),
    tool_returned: listener("onPostToolUse", hooks.onPostToolUse, ({ result, durationMs, ...call }) => ({
      ...about(call),
      result,
      durationMs,
    })),
    tool_threw: listener(
      "onPostToolUseFailure",
      hooks.onPostToolUseFailure,
      ({ error, ...call }) => ({ ...about(call), error }),
      (given) => given,
    ),
  };
}

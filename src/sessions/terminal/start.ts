// What both ways into an agent's own terminal share: a session for that agent, and a recording that is ready to continue.
import { isDeepStrictEqual } from "node:util";
import { presets } from "../../agents/acp-presets.ts";
import { defaultSpec } from "../../agents/agent.ts";
import type { Settings } from "../../core/settings.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { isNews, isSpoken } from "../../drivers/terminal/thread.ts";
import type { Journal } from "../../loop/journal.ts";
import type { Recording } from "../../store/conversation/recordings.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { createEmptySession } from "../lifecycle/create.ts";
import type { CheckoutOptions } from "../lifecycle/plan-files.ts";
import type { Runtime } from "../runtime.ts";

export function createRecordedSession(
  runtime: Runtime,
  { name: agent }: HookedAgent,
  options: CheckoutOptions & { readonly name?: string },
): Promise<SessionRecord> {
  return createEmptySession(runtime, { ...options, agent, mayShare: true });
}

/** Whether the session's agent is one that its user has defined, perhaps with approvals and a prompt. */
export const hasOwnAgent = ({ agent }: Settings): boolean =>
  ![defaultSpec, ...presets].some((builtIn) => isDeepStrictEqual(builtIn, agent));

/**
 * The session's settings with this agent, so that a later prompt from elsewhere goes to it too. An agent of the user's own
 * stays, or such a prompt would run without its guards.
 */
export function settingsWith({ settings }: SessionRecord, agent: HookedAgent): Settings {
  const preset = presets.find(({ name }) => name === agent.name);
  return preset?.model && !hasOwnAgent(settings) ? { ...settings, agent: preset, model: preset.model } : settings;
}

/** Whether the recording's transcript holds just the conversation that the session has now. */
export function isUpToDate({ end, isAhead }: Recording, { session, entries }: Journal): boolean {
  const added = entries
    .slice(end.seq)
    .some((entry) => isSpoken(entry) || isNews(entry) || entry.kind === "tool_result");
  return end.threadId === session.threadId && !isAhead && !added;
}

export const newRecording = (
  { session, state }: Journal,
  fields: Pick<Recording, "agent" | "cwd" | "conversation" | "open">,
): Recording => ({
  ...fields,
  mayHavePast: true,
  end: { threadId: session.threadId, seq: state.seq },
  hooks: { calls: [], prompts: [], checkpoints: [] },
});

// What a hook's input says. The two agents name their fields alike.
import { getArray, getPath, getString } from "../../core/text/json.ts";
import type { Conversation } from "../../store/conversation/recordings.ts";
import type { HookRequest } from "./protocol.ts";

export interface StartedCall {
  readonly id: string;
  readonly name: string;
  readonly args: unknown;
  readonly subagentId: string | undefined;
}

export type HookEvent = Pick<HookRequest, "pid" | "sentAt"> & {
  /** Its path is empty if the agent keeps no transcript. */
  readonly conversation: Conversation;
  readonly cwd: string;
  /** Set if the event is a subagent's. Codex then gives that subagent's transcript. */
  readonly subagentId: string | undefined;
} & (
    | { readonly kind: "session_start" | "session_end" | "subagent_end" | "question" }
    | { readonly kind: "prompt"; readonly text: string }
    | { readonly kind: "call_start"; readonly call: StartedCall }
    | { readonly kind: "call_end"; readonly ids: readonly string[] }
    | { readonly kind: "turn_end"; readonly text: string }
    | { readonly kind: "unknown"; readonly name: string }
  );

export function hookEventOf({ pid, sentAt, input }: Omit<HookRequest, "token">): HookEvent {
  const field = (name: string) => getString(input, name) ?? "";
  const subagentId = field("agent_id") || undefined;
  const conversation = { id: field("session_id"), path: field("transcript_path") };
  const head = { pid, sentAt, conversation, cwd: field("cwd"), subagentId };
  const name = field("hook_event_name");
  switch (name) {
    case "SessionStart":
      return { ...head, kind: "session_start" };
    case "SessionEnd":
      return { ...head, kind: "session_end" };
    case "SubagentStop":
      return { ...head, kind: "subagent_end" };
    case "PermissionRequest":
      return { ...head, kind: "question" };
    case "UserPromptSubmit":
      return { ...head, kind: "prompt", text: field("prompt") };
    case "PreToolUse": {
      const call = {
        id: field("tool_use_id"),
        name: field("tool_name"),
        args: getPath(input, "tool_input"),
        subagentId,
      };
      return { ...head, kind: "call_start", call };
    }
    case "PostToolUse":
      return { ...head, kind: "call_end", ids: [field("tool_use_id")] };
    case "PostToolBatch":
      return {
        ...head,
        kind: "call_end",
        ids: getArray(input, "tool_calls").flatMap((call) => getString(call, "tool_use_id") ?? []),
      };
    case "Stop":
      return { ...head, kind: "turn_end", text: field("last_assistant_message") };
    default:
      return { ...head, kind: "unknown", name };
  }
}

/** An event of a conversation that runs beside the recorded one, as if a subagent had sent it. */
export function asOfSubagent(event: HookEvent): HookEvent {
  const subagentId = event.conversation.id;
  if (event.kind === "call_start") return { ...event, subagentId, call: { ...event.call, subagentId } };
  return event.kind === "turn_end" ? { ...event, subagentId, kind: "subagent_end" } : { ...event, subagentId };
}

// The outside agents whose hooks and transcripts Offshoot knows.

import { action, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { nativeClaudeCode } from "../../formats/claude-code/native.ts";
import { nativeCodex } from "../../formats/codex/native.ts";
import type { NativeFormat } from "../../formats/native.ts";
import type { Recording } from "../../store/conversation/recordings.ts";

export interface HookedAgent {
  /** Its program, and its preset. */
  readonly name: Recording["agent"];
  readonly title: string;
  readonly npmPackage: string;
  readonly format: NativeFormat;
  /** The file in a repository from which the agent reads hooks. */
  readonly localSettings: string;
  /** The tools that change no files. */
  readonly readingTools: RegExp;
  /** The tools that wait for a subagent, whose calls are their work. */
  readonly subagentTools: RegExp;
  /** The tools for which a hook runs first, unless the call is refused. */
  readonly hookedTools: RegExp;
  /** A call that can write starts only when the earlier ones have ended, so its hook also tells of their end. */
  readonly writesInTurn: boolean;
  /** The transcript always says where a reply ends. */
  readonly marksReplyEnd: boolean;
  /** The agent can be told the id of a new conversation, and so the place of its transcript is known without a hook. */
  readonly takesNewId: boolean;
  /** Why no hook may have run, and what to do. */
  readonly whyNoHooks: string | Phrase;
}

const claudeReads =
  "Read|Grep|Glob|WebFetch|WebSearch|TodoWrite|ToolSearch|AskUserQuestion|EnterPlanMode|ExitPlanMode|Task(?:Create|Update|Get|List)";
const claudeSubagents = "Agent|Task";

export const hookedAgents = {
  claude: {
    name: "claude",
    title: "Claude Code",
    npmPackage: "@anthropic-ai/claude-code",
    format: nativeClaudeCode,
    localSettings: ".claude/settings.local.json",
    readingTools: new RegExp(`^(?:${claudeReads})$`),
    subagentTools: new RegExp(`^(?:${claudeSubagents})$`),
    hookedTools: new RegExp(`^(?!(?:${claudeReads}|${claudeSubagents})$)`),
    writesInTurn: true,
    // A row can be written before its reply's last event has come.
    marksReplyEnd: false,
    takesNewId: true,
    whyNoHooks: "They are off with --bare, --safe-mode, 'disableAllHooks' or 'allowManagedHooksOnly'.",
  },
  codex: {
    name: "codex",
    title: "Codex",
    npmPackage: "@openai/codex",
    format: nativeCodex,
    localSettings: ".codex/hooks.json",
    readingTools:
      /^(?:collaboration\W?_*)?(?:update_plan|view_image|request_user_input|spawn_agent|send_message|list_agents)$/,
    subagentTools: /^(?:collaboration\W?_*)?wait_agent$/,
    hookedTools: /^(?:exec_command|apply_patch|shell|shell_command)$/,
    writesInTurn: false,
    marksReplyEnd: true,
    takesNewId: false,
    whyNoHooks: phrase`Codex runs only hooks that you have trusted: start ${action("codex")} once, and trust them when it asks.`,
  },
} as const satisfies Record<string, HookedAgent>;

/** Whether a call of this tool may itself change files. */
export const canWrite = ({ readingTools, subagentTools }: HookedAgent, tool: string): boolean =>
  !readingTools.test(tool) && !subagentTools.test(tool);

export const noHooksNotice = ({ title, whyNoHooks }: HookedAgent): Phrase =>
  phrase`No hook of Offshoot's ran in ${title}, so it did not wait for checkpoints, and its steps are approximate. ${whyNoHooks}`;

export const hookedAgentNamed = (name: string | undefined): HookedAgent | undefined =>
  Object.values(hookedAgents).find((agent) => agent.name === name);

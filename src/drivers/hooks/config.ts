// The hooks that an agent is given. Both agents take them in the same shape.
import { getArray, getPath, isObject } from "../../core/text/json.ts";
import { shellWord } from "../../exec/shell-word.ts";
import { packagePath } from "../../package.ts";
import type { HookedAgent } from "./agents.ts";
import { hookTimeoutMs } from "./protocol.ts";

export interface HookGroup {
  readonly matcher?: string;
  readonly hooks: readonly Readonly<Record<string, string | number | boolean>>[];
}

const hookProgram = "dist/cli/hook.cjs";

/**
 * The command is the same for every session, since Codex's user must trust each one. `exec` makes the agent the hook's
 * parent. Node reads extra certificates as it starts, which takes longer than all the rest, so they are only passed on.
 */
const hookCommand = ({ name }: HookedAgent, home: string): string =>
  [
    "exec env -u NODE_OPTIONS -u NODE_EXTRA_CA_CERTS",
    ...[process.execPath, packagePath(hookProgram)].map(shellWord),
    `offshoot-hook ${name} ${shellWord(home)} "$NODE_EXTRA_CA_CERTS"`,
  ].join(" ");

/** Whether a command is that of any installation of Offshoot. */
const isHookCommand = (command: unknown): boolean =>
  typeof command === "string" && command.includes(`${hookProgram}' offshoot-hook `);

/** The groups of hooks, by event. */
export function hooksFor(agent: HookedAgent, home: string): Record<string, HookGroup[]> {
  const hook = { type: "command", command: hookCommand(agent, home), timeout: hookTimeoutMs / 1000 + 10 };
  const waited = [{ hooks: [hook] }];
  const common = {
    SessionStart: waited,
    UserPromptSubmit: waited,
    PermissionRequest: waited,
    SubagentStop: waited,
    Stop: waited,
  };
  switch (agent.name) {
    case "claude":
      return {
        ...common,
        PreToolUse: [{ matcher: agent.hookedTools.source, hooks: [hook] }],
        // This comes after the user's own hooks, such as a formatter. The next call's hook waits for its checkpoint.
        PostToolBatch: [{ hooks: [{ ...hook, async: true }] }],
        SessionEnd: waited,
      };
    case "codex":
      // Codex allows the last hook no more than three seconds.
      return { ...common, PreToolUse: waited, PostToolUse: waited, SessionEnd: [{ hooks: [{ ...hook, timeout: 3 }] }] };
  }
}

type Settings = Readonly<Record<string, unknown>>;

/** An agent's settings with these hooks in place of any that Offshoot added before. All else stays as it is. */
export function withHooks(settings: Settings, ours: Readonly<Record<string, readonly HookGroup[]>>): Settings {
  const hooks = isObject(settings.hooks) ? { ...settings.hooks } : {};
  for (const [event, groups] of Object.entries(hooks)) {
    if (!Array.isArray(groups)) continue;
    const theirs = groups.flatMap((group) => {
      const all = getArray(group, "hooks");
      const kept = all.filter((hook) => !isHookCommand(getPath(hook, "command")));
      return kept.length === all.length ? [group] : kept.length > 0 ? [{ ...group, hooks: kept }] : [];
    });
    if (theirs.length === 0 && groups.length > 0) delete hooks[event];
    else hooks[event] = theirs;
  }
  // Ours come last, since Codex remembers its user's trust in a hook by that hook's position.
  for (const [event, groups] of Object.entries(ours)) hooks[event] = [...getArray(hooks, event), ...groups];
  const { hooks: before, ...rest } = settings;
  const wasEmpty = isObject(before) && Object.keys(before).length === 0;
  return Object.keys(hooks).length > 0 || wasEmpty ? { ...settings, hooks } : rest;
}

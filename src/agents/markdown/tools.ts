// Turns the tools of a Claude Code agent into ours. Where the two cannot say the same, ours is the stricter.
import { isObject } from "../../core/text/json.ts";
import { clip, listSome } from "../../core/text/text.ts";
import { builtinTools } from "../../tools/builtin.ts";
import type { AgentSpec } from "../agent.ts";
import { type MarkdownFile, plainKey } from "../front-matter.ts";

const ours = [...builtinTools.map(({ name }) => name), "skill"];
const changing = ["bash", "write", "edit"];
const otherNames = new Map([
  ["multiedit", "edit"],
  ["ls", "glob"],
  ["askuserquestion", "ask"],
]);

/** Tools whose absence takes nothing from an agent here. */
const needless = /^(todo(read|write)|task(create|get|list|update|output|stop)|bashoutput|kill(bash|shell)|toolsearch)$/;

interface ToolRule {
  readonly written: string;
  /** One of ours. */
  readonly tool?: string;
  /** `SERVER` or `SERVER__TOOL`. */
  readonly mcp?: string;
  /** It covers only some calls, as `Bash(git diff:*)` does. */
  readonly isPartial: boolean;
}

function ruleOf(written: string): ToolRule {
  const [, name = "", scope] = /^([^\s(]*)\s?(?:\((.*?)\)?)?$/s.exec(written) ?? [];
  const tool = otherNames.get(plainKey(name)) ?? ours.find((each) => each === plainKey(name));
  const isPartial = scope !== undefined && !/^(\*{1,2}|\*:\*)$/.test(scope.trim());
  return { written, tool, mcp: /^mcp__(.+)/.exec(name)?.[1], isPartial };
}

export function toolsOf(
  file: MarkdownFile,
  tell: (remark: string) => void,
): Pick<AgentSpec, "tools" | "approve" | "mcpTools"> {
  const { allowed, denied } = rulesOf(file);
  const has = (rules: readonly ToolRule[], tool: string, isPartial: boolean) =>
    rules.some((rule) => rule.tool === tool && rule.isPartial === isPartial);
  let tools = ours.filter((tool) => (allowed?.some((rule) => rule.tool === tool) ?? true) && !has(denied, tool, false));
  const isLimited = (tool: string) => has(denied, tool, true) || (allowed !== undefined && !has(allowed, tool, false));
  const approve = new Set(tools.filter(isLimited));
  if (approve.size > 0)
    tell(`a tool cannot be limited to some calls, so every call waits for approval: ${[...approve].join(", ")}`);

  const missing = allowed?.filter(({ tool, mcp, written }) => !tool && !mcp && !needless.test(plainKey(written))) ?? [];
  if (missing.length > 0)
    tell(`Offshoot has no such tool: ${listSome(missing.map(({ written }) => clip(written, 60)))}`);
  else if (allowed?.length === 0) tell("its list of tools is empty, so it has none");
  const unknown = denied.filter(({ tool, mcp }) => !tool && !mcp).map(({ written }) => clip(written, 60));
  if (unknown.length > 0) tell(`it forbids what Offshoot does not have: ${listSome(unknown)}`);

  const mode = plainKey(file.text("permissionMode"));
  const isReadOnly = mode === "plan" || file.flag("readonly") === true;
  if (isReadOnly) tools = tools.filter((tool) => tool === "bash" || !changing.includes(tool));
  const guards = [
    ...(isReadOnly || !["", "default", "acceptedits", "auto", "bypasspermissions"].includes(mode)
      ? ["permissionMode"]
      : []),
    ...["permission", "permissions"].filter((key) => file.has(key)),
    ...(/PreToolUse|PermissionRequest/.test(file.text("hooks")) ? ["hooks"] : []),
  ];
  const guarded = guards.length > 0 ? tools.filter((tool) => changing.includes(tool)) : [];
  if (guarded.length > 0)
    tell(`in place of its ${guards.join(" and ")}, every call waits for approval: ${guarded.join(", ")}`);

  const mcpOf = (rules: readonly ToolRule[]) => rules.flatMap(({ mcp }) => mcp ?? []);
  const allow = guards.length > 0 ? [] : allowed && mcpOf(allowed.filter(({ isPartial }) => !isPartial));
  return { tools, approve: [...new Set([...approve, ...guarded])], mcpTools: { allow, deny: mcpOf(denied) } };
}

/** `allowed` is undefined where the agent has every tool that it is not denied. */
function rulesOf(file: MarkdownFile): { allowed: ToolRule[] | undefined; denied: ToolRule[] } {
  const denied = file.list("disallowedTools");
  // `allowed-tools` belongs to commands, but whoever writes it in an agent means the same as `tools`.
  const key = ["tools", "allowed-tools"].find((each) => file.has(each));
  const switches = key && file.yaml(key);
  if (isObject(switches)) {
    // OpenCode's form, in which each tool is turned on or off.
    const off = Object.keys(switches).filter((name) => switches[name] !== true);
    const on = Object.keys(switches).filter((name) => switches[name] === true);
    const isList = off.length === 0 || off.includes("*");
    return { allowed: isList ? on.map(ruleOf) : undefined, denied: [...denied, ...off].map(ruleOf) };
  }
  const isAll = !key || /^(\*+|\**all(tools)?\**)$/i.test(file.text(key).replace(/[^\w*]/g, ""));
  const allowed = denied.includes("*") ? [] : isAll ? undefined : file.list(key);
  return { allowed: allowed?.map(ruleOf), denied: denied.map(ruleOf) };
}

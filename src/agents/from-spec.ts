import { unsupported } from "../core/errors.ts";
import { option, phrase } from "../core/hints/phrase.ts";
import { builtinTools } from "../tools/builtin.ts";
import type { Agent, AgentSpec } from "./agent.ts";
import { defaultAgent } from "./default.ts";

/** Tools that a run has only if there is a skill, or a subagent, to use them on. */
export const conditionalTools = ["skill", "subagent", "apply"];

/** Such an agent has all that the built-in one has, the repository's servers included. */
export const extendsDefault = ({ name, tools }: Pick<AgentSpec, "name" | "tools">): boolean =>
  name === defaultAgent.name && !tools;

export function agentFromSpec(spec: AgentSpec): Agent {
  const toolNamed = (name: string) => {
    const tool = builtinTools.find((candidate) => candidate.name === name);
    if (tool) return tool;
    const message = `The agent '${spec.name}' uses the tool '${name}', which this version of Offshoot does not have.`;
    throw unsupported(message, phrase`Upgrade Offshoot, or choose another agent with ${option("agent")}.`);
  };
  const agent: Agent = {
    ...spec,
    description: spec.description ?? "",
    prompt: spec.prompt ?? defaultAgent.prompt,
    tools: spec.tools
      ? [...new Set(spec.tools)].filter((name) => !conditionalTools.includes(name)).map(toolNamed)
      : defaultAgent.tools,
    approve: spec.approve ?? [],
    subagents: spec.subagents ?? [],
    mcp: spec.mcp ?? {},
    mcpTools: spec.mcpTools ?? (extendsDefault(spec) && !spec.uploaded ? {} : undefined),
    skills: [],
    findsSkills: spec.tools?.includes("skill") ?? true,
    personalFiles: spec.personalFiles ?? !spec.uploaded,
  };
  // An outside agent has its own tools and skills, and connects to its servers itself.
  return spec.acp
    ? {
        ...agent,
        prompt: spec.prompt ?? "",
        tools: [],
        mcp: {},
        mcpTools: undefined,
        findsSkills: false,
        personalFiles: false,
      }
    : agent;
}

// Turns what users define into what the loop works with.
import type { Agent, ModelChooser } from "../../agents/agent.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import type { Attachment } from "../../core/entries.ts";
import type { Environment } from "../../core/environment.ts";
import { nonEmpty } from "../../core/groups.ts";
import type { Model } from "../../models/model.ts";
import { wrapModel } from "../../models/setup/resolve.ts";
import { defaultTimeoutSeconds } from "../../tools/bash.ts";
import { builtinTools } from "../../tools/builtin.ts";
import type { ToolContext as InnerContext, Tool, ToolOutput } from "../../tools/tool.ts";
import { checkAgent, checkModel, ensure, subagentOf } from "./check.ts";
import { isContent, resultText, splitContent } from "./content.ts";
import { type ListedTool, listTools } from "./tool-list.ts";
import type {
  AgentDefinition,
  BuiltinTool,
  FixedModel,
  ModelChoice,
  ToolContext,
  ToolDefinition,
  ToolResult,
} from "./types.ts";

const wrapped = new WeakMap<object, Promise<Model>>();
const choosers = new WeakMap<object, ModelChooser>();

export async function convertModelChoice(model: ModelChoice, env: Environment): Promise<string | Model | ModelChooser> {
  if (typeof model !== "function") return convertModel(model, env);
  const chooser: ModelChooser = choosers.get(model) ?? {
    id: "function",
    async choose(context) {
      const chosen = await model(context);
      ensure(chosen && typeof chosen !== "function", "It gave no model.", "Return one.");
      return convertModel(chosen, env);
    },
  };
  choosers.set(model, chooser);
  return chooser;
}

export async function convertModel(model: FixedModel, env: Environment): Promise<string | Model> {
  checkModel(model);
  if (typeof model === "string") return model;
  const converted =
    wrapped.get(model) ??
    ("scripted" in model ? import("./scripted.ts").then(({ playScript }) => playScript(model)) : wrapModel(model, env));
  wrapped.set(model, converted);
  return converted;
}

/** The given agents, and the subagents that they define in place. */
export async function convertAgents(given: readonly AgentDefinition[], env: Environment): Promise<Map<string, Agent>> {
  const agents = new Map<string, Agent>();
  const definitions = new Set(given);
  for (const definition of definitions) {
    checkAgent(definition);
    const { name, description = "", prompt = "", approve = [], skills = [], mcp = {}, model } = definition;
    ensure(!agents.has(name), `There are two agents named '${name}'.`, "Rename one of them.");
    const subagents = (definition.subagents ?? []).map(subagentOf).map(({ agent, ...modes }) => {
      if (typeof agent !== "string") definitions.add(agent);
      return { ...modes, agent: typeof agent === "string" ? agent : agent.name };
    });
    const tools = listTools(definition.tools);
    const isSkill = (tool: ListedTool) => "builtin" in tool && tool.name === "skill";
    agents.set(name, {
      ...definition,
      ...{ name, description, prompt, approve, subagents, skills, mcp },
      model: model === undefined ? undefined : await convertModelChoice(model, env),
      tools: await Promise.all(tools.filter((tool) => !isSkill(tool)).map(convertListed)),
      findsSkills: tools.some(isSkill),
    });
  }
  return agents;
}

const convertListed = async (tool: ListedTool): Promise<Tool> =>
  "aiSdk" in tool ? (await import("./tool-set.ts")).convertAiSdkTool(tool.name, tool.aiSdk) : convertTool(tool);

export function convertTool(tool: ToolDefinition | BuiltinTool): Tool {
  if ("builtin" in tool) {
    const found = builtinTools.find(({ name }) => name === tool.name);
    ensure(found, `There is no built-in tool '${tool.name}'.`, "Import the built-in tools from offshoot.");
    return found;
  }
  const { name, description, schema, replay, files = "any" } = tool;
  return {
    ...{ name, description, schema, replay, files },
    worksWithoutFiles: true,
    handler: async (args, context) =>
      outputOf(await withStopGrace(context.signal, () => tool.handler(args, outerContext(context))), context),
  };
}

function outerContext(inner: InnerContext): ToolContext {
  const { signal, sessionId, metadata, runContext, toolCallId, idempotencyKey, onOutput } = inner;
  const access = inner.hasSandbox ? inner.sandbox : undefined;
  const sandbox: ToolContext["sandbox"] = access && {
    id: access.id,
    path: access.folder,
    async run(command, { timeoutMs = defaultTimeoutSeconds * 1000 } = {}) {
      const { exitCode, output } = await access.run(command, { id: nextCommandId(), timeoutMs, signal, onOutput });
      return { exitCode, output };
    },
  };
  // The first command's log is the one that is shown if a crash interrupts the call.
  let commands = 0;
  const nextCommandId = () => (commands++ === 0 ? idempotencyKey : `${idempotencyKey}x${commands}`);
  return { signal, sessionId, metadata, runContext, toolCallId, idempotencyKey, onOutput, sandbox };
}

async function outputOf(result: ToolResult, { attach }: InnerContext): Promise<ToolOutput> {
  const whole = typeof result === "object" && result && "toolResponse" in result ? result : { toolResponse: result };
  // The call has had its effect by now, so what a JavaScript caller returns is converted as well as it can be, and not refused.
  const { toolResponse } = whole;
  const { text, files } = splitContent(isContent(toolResponse) ? toolResponse : resultText(toolResponse));
  const attachments: Attachment[] = [];
  for (const { name, bytes } of files) attachments.push(await attach(name, bytes));
  return { text, attachments: nonEmpty(attachments), data: whole.data, isError: whole.isError };
}

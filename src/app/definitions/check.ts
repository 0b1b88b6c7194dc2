// Types do not reach JavaScript callers, nor say that names must differ. These checks do, before anything is made.
import type { Hooks } from "../../agents/hooks.ts";
import { badInput, checkOneOf, messageOf } from "../../core/errors.ts";
import { referenceIn } from "../../core/model-references.ts";
import { jsonSchemaOf, type Schema } from "../../core/schema.ts";
import { sandboxShutdowns } from "../../core/settings.ts";
import { isObject, isPlainObject } from "../../core/text/json.ts";
import { isToolSet, listTools } from "./tool-list.ts";
import type { AgentDefinition, AiSdkTool, SubagentDefinition, ToolDefinition } from "./types.ts";

export function ensure(condition: unknown, message: string, hint: string): asserts condition {
  if (!condition) throw badInput(message, hint);
}

export const isText = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";

export function checkCount(what: string, value: number | undefined, least = 1): void {
  const isFine = value === undefined || (Number.isSafeInteger(value) && value >= least);
  ensure(isFine, `${what} cannot be ${value}.`, `Give a whole number from ${least} up, or leave it out.`);
}

/** Refuses a value that is given, but is not of that type. */
export function checkType(value: unknown, type: "string" | "boolean" | "function", message: string, hint: string) {
  ensure(value === undefined || typeof value === type, message, hint);
}

/** For options where one that is ignored would give a wrong answer, such as a filter. */
export function checkOptions(options: unknown, names: readonly string[]): void {
  const hint = `Pass an object with any of: ${names.join(", ")}.`;
  ensure(isPlainObject(options), "The options are not a plain object.", hint);
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  ensure(unknown === undefined, `There is no option '${unknown}'.`, hint);
}

/** The JSON Schema that a model will be shown. */
export function checkSchema(what: string, schema: Schema) {
  const hint = "Use a schema from Zod 4.2 or later, or from another library that has Standard JSON Schema.";
  ensure(schema?.["~standard"]?.jsonSchema, `${what} cannot describe itself as JSON Schema.`, hint);
  try {
    return jsonSchemaOf(schema);
  } catch (cause) {
    throw badInput(`${what} has no JSON Schema: ${messageOf(cause)}.`, "Use only types that JSON has.", { cause });
  }
}

/** What a tool needs in order to be called, whoever calls the model. */
export function checkCallable(tool: { name: string; handler: unknown; replay?: string }): void {
  ensure(isText(tool?.name), "A tool has no name.", "Give it one, such as 'lookup_order'.");
  const { name, handler, replay } = tool;
  const hint = "Give it a function that returns its result.";
  ensure(typeof handler === "function", `The tool '${name}' has no handler.`, hint);
  if (replay !== undefined) checkOneOf(`The replay of '${name}'`, replay, ["safe"]);
}

export function checkTool(tool: ToolDefinition): void {
  checkCallable(tool);
  const { name, description, files } = tool;
  ensure(typeof description === "string", `The tool '${name}' has no description.`, "Tell the model what it is for.");
  if (files !== undefined) checkOneOf(`The files of '${name}'`, files, ["none", "reads"]);
  checkArguments(name, tool.schema);
}

export function checkArguments(name: string, schema: Schema): void {
  const { type, anyOf, oneOf, allOf } = checkSchema(`The schema of '${name}'`, schema);
  ensure(
    type === "object" || anyOf || oneOf || allOf,
    `The schema of '${name}' is not an object.`,
    "Wrap it, as in z.object({ value: … }).",
  );
}

function checkAiSdkTool(name: string, { type, description, inputSchema, execute, needsApproval }: AiSdkTool): void {
  ensure(isText(name), "A tool has no name.", "Give it one, such as 'lookup_order'.");
  ensure(
    type !== "provider" && type !== "provider-defined",
    `The tool '${name}' is a provider's own.`,
    "Leave it out, or write it with tool() and an execute function.",
  );
  ensure(inputSchema, `The tool '${name}' has no inputSchema.`, "Make it with the AI SDK's tool().");
  checkType(description, "string", `The description of '${name}' is not a string.`, "Give it a fixed one.");
  checkType(execute, "function", `The execute of '${name}' is not a function.`, "Pass one, or leave it out.");
  if (typeof needsApproval !== "function")
    checkType(needsApproval, "boolean", `needsApproval of '${name}' is not a boolean.`, "Pass one, or a function.");
}

function checkCallSettings({ name, temperature, maxOutputTokens, providerOptions }: AgentDefinition): void {
  ensure(
    temperature === undefined || (Number.isFinite(temperature) && temperature >= 0),
    `temperature of '${name}' cannot be ${temperature}.`,
    "Give a number from 0 up, or leave it out.",
  );
  checkCount(`maxOutputTokens of '${name}'`, maxOutputTokens);
  ensure(
    providerOptions === undefined || (isObject(providerOptions) && Object.values(providerOptions).every(isObject)),
    `providerOptions of '${name}' does not hold an object for each provider.`,
    'Write it as { anthropic: { effort: "low" } }.',
  );
}

export function checkAgent(agent: AgentDefinition): void {
  ensure(isText(agent?.name), "An agent has no name.", "Give it one: sessions find their agent by it.");
  const { name, approve = [], subagents = [], skills = [], mcp = {}, model } = agent;
  ensure(
    agent.tools === undefined || Array.isArray(agent.tools) || isToolSet(agent.tools),
    `The tools of '${name}' are not an array or a ToolSet.`,
    "Pass them as tools: [one, another].",
  );
  const tools = listTools(agent.tools);
  for (const tool of tools) {
    if (tool && "aiSdk" in tool) checkAiSdkTool(tool.name, tool.aiSdk);
    else if (!(tool && "builtin" in tool)) checkTool(tool);
  }
  checkCallSettings(agent);
  checkCount(`maxTurns of '${name}'`, agent.maxTurns, 0);
  checkCount(`contextWindow of '${name}'`, agent.contextWindow);
  checkModel(model);
  checkHooks(name, agent.hooks ?? {});

  const entries = subagents.map(subagentOf);
  const implied = [
    ...(entries.length > 0 ? ["subagent"] : []),
    ...(entries.some(({ sandbox }) => sandbox === "fork") ? ["apply"] : []),
    ...(skills.length > 0 && !tools.some((tool) => "builtin" in tool && tool.name === "skill") ? ["skill"] : []),
  ];
  const names = [...tools.map(nameOf), ...implied];
  checkUnique(`The agent '${name}' has two tools`, names);
  checkUnique(`The agent '${name}' has two skills`, skills.map(nameOf));
  checkUnique(`The agent '${name}' has two subagents`, entries.map(subagentName));
  // A misspelled name would let the tool run unasked.
  for (const tool of approve) {
    const isKnown =
      names.includes(tool) || Object.keys(mcp).some((server) => tool === server || tool.startsWith(`${server}__`));
    ensure(
      isKnown,
      `The agent '${name}' wants approval for '${tool}', which is not one of its tools.`,
      `Its tools are: ${names.join(", ")}.`,
    );
  }
  for (const { thread = "new", sandbox = "inherit", sandboxShutdown = "keep" } of entries) {
    const isFine =
      ["new", "fork"].includes(thread) &&
      ["inherit", "fork", "none"].includes(sandbox) &&
      sandboxShutdowns.includes(sandboxShutdown);
    const hint = `thread is new or fork; sandbox is inherit, fork or none; sandboxShutdown is ${sandboxShutdowns.join(", ")}.`;
    ensure(isFine, `A subagent of '${name}' has a mode that does not exist.`, hint);
  }
  for (const [server, how] of Object.entries(mcp)) {
    ensure(
      "command" in how !== "url" in how,
      `The MCP server '${server}' needs either a command or a url.`,
      "Give it one of the two.",
    );
  }
}

const hookNames = Object.keys({
  onSessionStart: true,
  onSessionEnd: true,
  onTurnComplete: true,
  onPreToolUse: true,
  onPostToolUse: true,
  onPostToolUseFailure: true,
} satisfies Record<keyof Hooks, true>);

/** A misspelled hook would never be called, and it may be the one that guards a tool. */
function checkHooks(agent: string, hooks: Hooks): void {
  for (const [name, hook] of Object.entries(hooks)) {
    ensure(hookNames.includes(name), `There is no hook '${name}'.`, `The hooks are: ${hookNames.join(", ")}.`);
    const message = `The hook ${name} of '${agent}' is not a function.`;
    checkType(hook, "function", message, "Pass a function, or leave it out.");
  }
}

export function checkModel(model: AgentDefinition["model"]): void {
  const isInstance = typeof model === "object" && model && ("scripted" in model || "doStream" in model);
  // A provider of the AI SDK is a function too, from an id to a model.
  const isFunction = typeof model === "function" && !("languageModel" in model);
  const isFine = model === undefined || typeof model === "string" || isFunction || isInstance;
  ensure(
    isFine,
    "That is not a model.",
    "Pass 'provider/id', a language model of the AI SDK, or a function that gives one.",
  );
  // A product may let its users name a model, and such a name would reach another agent's object, with its key.
  if (typeof model === "string") ensure(!referenceIn(model), `'${model}' is not a model's id.`, "Pass 'provider/id'.");
  if (typeof model !== "object" || "scripted" in model) return;
  const version: string = model.specificationVersion;
  ensure(
    version === "v3" || version === "v4",
    `The model ${model.modelId} follows version ${version} of the AI SDK's interface.`,
    "Use a release of its package that is made for AI SDK 6 or 7.",
  );
}

export const subagentOf = (given: NonNullable<AgentDefinition["subagents"]>[number]): SubagentDefinition =>
  typeof given === "object" && given && "agent" in given ? given : { agent: given };

const nameOf = ({ name }: { readonly name: string }): string => name;

const subagentName = ({ agent }: SubagentDefinition): string => (typeof agent === "string" ? agent : agent?.name);

export function checkUnique(start: string, names: readonly string[]): void {
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  ensure(twice === undefined, `${start} named '${twice}'.`, "Rename one of them, or leave it out.");
}

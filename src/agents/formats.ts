/** The formats of agent files and config files. Import this lazily: zod and yaml are slow to load, and most runs have no file. */
import { z } from "zod";
import { didYouMean } from "../core/suggest.ts";
import { clip } from "../core/text.ts";
import { parseYaml } from "../core/yaml.ts";
import { thinkingLevels } from "../models/thinking.ts";
import { builtinTools } from "../tools/builtin.ts";
import type { AgentSpec } from "./agent.ts";
import type { SettingsFile } from "./settings-files.ts";

const toolNames = builtinTools.map(({ name }) => name);
const unsupportedKeys = ["subagents", "mcp", "acp"];
const unsupportedTools = ["subagent", "skill"];

function refuse(context: z.RefinementCtx, message: string, hint: string, path: string[] = []): void {
  context.addIssue({ code: "custom", message, params: { hint }, path });
}

const text = z.string().trim();

const agentName = text.superRefine((name, context) => {
  if (/^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._-]{0,63}$/u.test(name) && !/\.ya?ml$/i.test(name)) return;
  const hint = "Use up to 64 letters, digits, dashes and underscores, as in 'code-reviewer'.";
  refuse(context, `'${clip(name, 60)}' cannot be an agent's name`, hint);
});

const model = text.superRefine((name, context) => {
  if (/^[\w-]+\/\S/.test(name)) return;
  refuse(context, `the model '${clip(name, 60)}' names no provider`, "Write it as provider/id, such as openai/ID.");
});

const toolName = text.superRefine((name, context) => {
  if (unsupportedTools.includes(name)) refuse(context, `the tool '${name}' is not supported yet`, "Remove it.");
  else if (!toolNames.includes(name)) refuse(context, `unknown tool '${clip(name, 60)}'`, didYouMean(name, toolNames));
});

const agentFile = z
  .unknown()
  .superRefine((value, context) => {
    for (const key of unsupportedKeys.filter((key) => key in Object(value))) {
      refuse(context, `'${key}' is not supported yet`, "Remove it to use this agent without it.", [key]);
    }
  })
  .pipe(
    z.strictObject({
      name: agentName,
      description: text.optional(),
      model: model.optional(),
      prompt: text.optional(),
      tools: z.array(toolName).optional(),
      approve: z.array(toolName).optional(),
      max_turns: z.int().min(1).optional(),
      context_window: z.int().min(1).optional(),
    }),
  );

const configFile = z.strictObject({
  model: model.optional(),
  /** Run whenever a sandbox's folder is written. */
  setup: text.optional(),
  /** Tells whether the work is good. */
  check: text.optional(),
  thinking: z.enum(thinkingLevels).optional(),
});

export type Config = Readonly<z.output<typeof configFile>>;

export function parseAgent({ path, bytes }: SettingsFile): AgentSpec {
  const { max_turns, context_window, ...rest } = parseYaml(bytes, path, agentFile);
  return {
    ...rest,
    ...(max_turns && { maxTurns: max_turns }),
    ...(context_window && { contextWindow: context_window }),
  };
}

export const parseConfig = ({ path, bytes }: SettingsFile): Config => parseYaml(bytes, path, configFile);

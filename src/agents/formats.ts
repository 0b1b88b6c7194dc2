/** The formats of agent files and config files. Import this lazily: zod and yaml are slow to load, and most runs have no file. */
import { z } from "zod";
import { sandboxShutdowns } from "../core/settings.ts";
import { closest, didYouMean } from "../core/text/suggest.ts";
import { clip, parseBytes } from "../core/text/text.ts";
import { parseYaml } from "../core/text/yaml.ts";
import { thinkingLevels } from "../models/thinking.ts";
import { builtinTools } from "../tools/builtin.ts";
import { type AgentSpec, outsideModel } from "./agent.ts";
import { conditionalTools, extendsDefault } from "./from-spec.ts";
import { mcpServer, word } from "./mcp/format.ts";
import type { SettingsFile } from "./settings-files.ts";

const toolNames = [...builtinTools.map(({ name }) => name), ...conditionalTools];

type Path = (string | number)[];

function refuse(context: z.RefinementCtx, message: string, hint: string, path: Path = []): void {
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

function checkToolName(context: z.RefinementCtx, name: string, known: readonly string[], path: Path = []): void {
  if (!known.includes(name)) refuse(context, `unknown tool '${clip(name, 60)}'`, didYouMean(name, known), path);
}

const subagent = z.preprocess(
  (value) => (typeof value === "string" ? { agent: value } : value),
  z.strictObject({
    agent: agentName,
    thread: z.enum(["new", "fork"]).optional(),
    sandbox: z.enum(["inherit", "fork", "none"]).optional(),
    sandbox_shutdown: z.enum(sandboxShutdowns).optional(),
  }),
);

const acpProgram = z.strictObject({
  command: text.min(1),
  args: z.array(word).optional(),
  env: z.record(z.string(), word).optional(),
  options: z.record(z.string(), word).optional(),
  confine: z.boolean().optional(),
  timeout: z.number().positive().optional(),
});

/** The keys that an outside agent would ignore, and what to do instead. */
const notWithAcp = {
  model: "Pick one of its own with 'acp: {options: {model: …}}'.",
  tools: "Remove it: the agent brings its own.",
  approve: "The agent decides what to ask about. Set that with 'acp: {options: {mode: …}}'.",
  context_window: "Remove it: the agent compacts by itself.",
  subagents: "Remove it: the agent cannot call ours.",
};

const agentFile = z
  .strictObject({
    name: agentName,
    description: text.optional(),
    model: model.optional(),
    prompt: text.optional(),
    tools: z.array(text.superRefine((name, context) => checkToolName(context, name, toolNames))).optional(),
    approve: z.array(text).optional(),
    max_turns: z.int().min(1).optional(),
    context_window: z.int().min(1).optional(),
    subagents: z.array(subagent).optional(),
    mcp: z.record(z.string(), mcpServer).optional(),
    acp: acpProgram.optional(),
  })
  .superRefine((agent, context) => {
    for (const [key, hint] of agent.acp ? Object.entries(notWithAcp) : [])
      if (key in agent) refuse(context, `'${key}' does not go with 'acp'`, hint, [key]);
  })
  .superRefine(({ approve = [], mcp = {}, subagents = [], ...agent }, context) => {
    const servers = Object.keys(mcp);
    for (const [index, name] of approve.entries()) {
      // Only a run knows the servers of `.mcp.json`, and it reports a name that fits none.
      const mayBeRepositorys = extendsDefault(agent) && closest(name, [...toolNames, ...servers]) === undefined;
      if (!mayBeRepositorys && !servers.some((server) => name.startsWith(`${server}__`)))
        checkToolName(context, name, [...toolNames, ...servers], ["approve", index]);
    }
    const twice = subagents.findIndex(
      ({ agent }, index) => subagents.findIndex((other) => other.agent === agent) < index,
    );
    if (twice >= 0) refuse(context, "this subagent is listed twice", "Remove one of the two.", ["subagents", twice]);
  });

const size = z.unknown().transform((given, context) => {
  const bytes = typeof given === "number" || typeof given === "string" ? parseBytes(String(given)) : undefined;
  if (bytes !== undefined) return bytes;
  const shown = typeof given === "object" ? "this value" : `'${clip(String(given), 60)}'`;
  refuse(context, `${shown} is not a size`, "Give a number of bytes, or a number with a unit, such as 500MB or 2GiB.");
  return z.NEVER;
});

const pattern = z.string().superRefine((given, context) => {
  if (given.trim() && !given.includes("\n")) return;
  refuse(context, "a pattern must be one line of text", "Write each as in .gitignore, such as 'data/' or '*.ckpt'.");
});

const limits = z.strictObject({
  file: size.optional(),
  localSize: size.optional(),
  localPaths: z.int().min(0).optional(),
  history: size.optional(),
  database: size.optional(),
});

const absolutePath = (what: string, example: string) =>
  z.preprocess(
    // YAML reads a lone `~` as no value at all.
    (value) => value ?? "",
    text.superRefine((path, context) => {
      if (/^~?\/[^\0\n]*$/.test(path)) return;
      refuse(context, `${what} must be an absolute path`, `Give a path that starts with / or ~/, such as ${example}.`);
    }),
  );

const forge = z
  .strictObject({
    url: text.superRefine((url, context) => {
      if (/^https?:\/\/[^\s@?#]+$/i.test(url) && URL.canParse(url)) return;
      // The value is not shown, since it may hold a password.
      const hint = "Give the address of its home page, with no login in it, such as https://code.example.com.";
      refuse(context, "a forge's 'url' must be an HTTP or HTTPS address", hint);
    }),
    kind: z.enum(["github", "gitea", "forgejo"]),
    token_env: text
      .superRefine((name, context) => {
        if (/^(?!gh[pousr]_|github_pat_|[\da-f]{40}$)[A-Za-z_]\w*$/.test(name)) return;
        const hint = "Put the token in a variable, and give its name with no $, such as GITEA_TOKEN.";
        refuse(context, "'token_env' must be the name of an environment variable", hint);
      })
      .optional(),
    ssh_host: text.min(1).optional(),
  })
  .superRefine(({ kind, token_env }, context) => {
    if (kind === "github" || token_env !== undefined) return;
    refuse(context, "this forge needs 'token_env'", "Name the variable that holds its token, such as GITEA_TOKEN.");
  });

const dollars = z.number().min(0);

const modelConfig = z.strictObject({
  context_window: z.int().min(1).optional(),
  max_output_tokens: z.int().min(16).optional(),
  price: z
    .strictObject({ input: dollars, output: dollars, cache_read: dollars.optional(), cache_write: dollars.optional() })
    .optional(),
});

const modelConfigs = z.record(z.string(), modelConfig).superRefine((configs, context) => {
  for (const id of Object.keys(configs))
    for (const issue of model.safeParse(id).error?.issues ?? []) context.addIssue({ ...issue, path: [id] });
});

const configFile = z.strictObject({
  model: model.optional(),
  /** Limits and prices, by `provider/id`. */
  models: modelConfigs.optional(),
  /** A command that runs whenever a sandbox's folder is written. */
  setup: text.optional(),
  /** The project's server, which gets `$PORT`. */
  dev: text.optional(),
  /** A command that succeeds if the work is good. */
  check: text.optional(),
  thinking: z.enum(thinkingLevels).optional(),
  /** Ignored paths that checkpoints leave alone. */
  exclude: z.array(pattern).optional(),
  limits: limits.optional(),
  /** Where new sandboxes' folders go. */
  folders: absolutePath("'folders'", "~/offshoot-sessions").optional(),
  /** Credential files that confined commands may read. */
  allow_read: z.array(absolutePath("each of 'allow_read'", "~/.aws")).optional(),
  /** The hosts of pull requests besides github.com, and whose token is in which variable. */
  forges: z.array(forge).optional(),
});

const repositoryConfigFile = configFile.superRefine((config, context) => {
  const hint = "Move it to your own config.yaml, in Offshoot's home.";
  for (const key of ["folders", "allow_read", "forges"] as const)
    if (config[key] !== undefined) refuse(context, `a repository cannot set '${key}'`, hint, [key]);
});

export type Config = Readonly<z.output<typeof configFile>>;

export function parseAgent({ path, bytes }: SettingsFile): AgentSpec {
  const { max_turns, context_window, subagents, ...rest } = parseYaml(bytes, path, agentFile);
  return {
    ...rest,
    ...(rest.acp && { model: outsideModel(rest.name) }),
    ...(max_turns && { maxTurns: max_turns }),
    ...(subagents && {
      subagents: subagents.map(({ sandbox_shutdown, ...modes }) => ({ ...modes, sandboxShutdown: sandbox_shutdown })),
    }),
    ...(context_window && { contextWindow: context_window }),
  };
}

export const parseConfig = ({ path, bytes }: SettingsFile): Config => parseYaml(bytes, path, configFile);

export const parseRepositoryConfig = ({ path, bytes }: SettingsFile): Config =>
  parseYaml(bytes, path, repositoryConfigFile);

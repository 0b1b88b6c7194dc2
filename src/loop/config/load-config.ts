import type { Agent } from "../../agents/agent.ts";
import { agentFromSpec } from "../../agents/from-spec.ts";
import { usesTool } from "../../agents/mcp/filter.ts";
import { describeSkills, skillTool } from "../../agents/skills/tool.ts";
import { systemPrompt } from "../../agents/system-prompt.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import { jsonSchemaOf } from "../../core/schema.ts";
import { Secrets } from "../../core/secrets/masking.ts";
import type { Model } from "../../models/model.ts";
import { thinkingLevels } from "../../models/thinking.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { redirectedVariables } from "../../sandbox/folders/commands/environment.ts";
import { checkAllowsServers } from "../../sandbox/folders/commands/strict.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { clientTool } from "../../tools/client.ts";
import { connectMcp } from "../../tools/mcp/connect.ts";
import type { Tool } from "../../tools/tool.ts";
import { SubfolderInstructions } from "../background/subfolders.ts";
import type { RunConfig, StepContext } from "../context.ts";
import type { Extensions } from "../listeners/listeners.ts";
import { approvedNames, unmatchedApprovals } from "./approvals.ts";
import { networkFor } from "./network.ts";
import { checkPriced, codeAgentOf, isChosenPerRun, modelOf } from "./registry.ts";
import { serversFor } from "./servers.ts";
import { readUserFiles } from "./user-files.ts";

export async function loadRunConfig(context: StepContext, extensions: Extensions): Promise<RunConfig> {
  const { runtime, journal, signal } = context;
  const { id, settings, sandboxId } = journal.session;
  const defined = codeAgentOf(runtime, settings.agent) ?? agentFromSpec(settings.agent);
  const sandbox = sandboxId ? await openSandbox(runtime, sandboxId) : undefined;
  const { skills, ...starting } = await readUserFiles(runtime, defined, sandbox, settings.subfolder);
  const { instructions } = starting;
  const subfolders = sandboxId && new SubfolderInstructions(runtime, sandboxId, starting);
  const secrets = instructions.length > 0 ? await secretsOf(runtime, sandboxId) : Secrets.none;
  const ownTools: Tool[] = [
    ...defined.tools.filter((tool) => sandbox || tool.files === "none" || tool.worksWithoutFiles),
    ...(skills.length > 0 ? [skillTool(skills)] : []),
    ...(defined.subagents.length > 0 ? await runtime.subagentTools(journal, defined) : []),
    ...(await runtime.boardTools(id)).filter(({ name }) => !defined.tools.some((tool) => tool.name === name)),
  ];
  const tools = overlay(overlay(ownTools, extensions.tools), journal.state.run?.tools?.map(clientTool));
  const dirs = sandbox?.main.record.dir ? sandbox.checkouts.map(({ record }) => record.dir) : undefined;
  const masked = instructions.map((each) => ({ ...each, text: secrets.mask(each.text) }));
  const workplace = { instructions: masked, dirs, subfolder: settings.subfolder, here: sandbox?.record.here ?? false };
  const prompt = systemPrompt({ prompt: defined.prompt, tools: sandbox ? tools : [] }, workplace);

  const mcp = await connectServers(runtime, await serversFor(defined, sandbox, settings), sandbox, signal);
  if (!signal.aborted) for (const notice of unmatchedApprovals(defined, tools, mcp)) runtime.caller.notify(notice);
  const currentAgent = () => ({
    ...defined,
    skills,
    approve: approvedNames(defined, mcp.tools),
    tools: [...tools, ...mcp.tools.filter((tool) => usesTool(defined, tool))],
  });
  const agent = currentAgent();
  let model: Promise<Model> | undefined;
  return {
    agent,
    request: {
      system: [prompt, describeSkills(skills), mcp.instructions].filter(Boolean).join("\n\n"),
      tools: describeTools(agent),
      thinking: thinkingLevels.find((level) => level === settings.thinking),
      contextWindow: settings.contextWindow ?? agent.contextWindow,
      temperature: agent.temperature,
      maxOutputTokens: agent.maxOutputTokens,
      providerOptions: agent.providerOptions,
      cacheKey: id,
      readBlob: (hash) => readBlob(runtime.store.db, hash),
    },
    async changedTools(signal) {
      const agent = (await mcp.refresh(signal)) ? currentAgent() : undefined;
      return agent && { agent, tools: describeTools(agent) };
    },
    instructionNotes: async (entries) => (subfolders ? subfolders.notesAfter(entries) : []),
    model() {
      model ??= modelOfRun(context, extensions);
      return model;
    },
    [Symbol.asyncDispose]: async () => mcp[Symbol.asyncDispose](),
  };
}

async function modelOfRun({ runtime, journal, signal }: StepContext, extensions: Extensions): Promise<Model> {
  const { settings, repositoryId } = journal.session;
  const { run } = journal.state;
  const find = () => modelOf(runtime, settings, extensions, { repositoryId, run });
  if (!isChosenPerRun(runtime, settings)) return find();
  const model = await withStopGrace(signal, find);
  // Any other model's price was checked before the prompt was stored.
  if (run?.phase === "open") checkPriced(model, run.limits.maxCostUsd);
  return model;
}

const describeTools = ({ tools }: Agent) =>
  tools.map(({ name, description, schema }) => ({ name, description, inputSchema: jsonSchemaOf(schema) }));

/** A tool takes the place of an earlier one of its name. */
const overlay = (tools: readonly Tool[], more: readonly Tool[] = []): Tool[] => [
  ...tools.filter(({ name }) => !more.some((tool) => tool.name === name)),
  ...more,
];

/** A server that is a program runs in the sandbox, so that what it does to files is checkpointed. */
async function connectServers(
  runtime: SandboxRuntime,
  mcp: Agent["mcp"],
  sandbox: Sandbox | undefined,
  signal: AbortSignal,
) {
  checkAllowsServers(sandbox?.isStrict ?? false, mcp);
  const needsFolder = sandbox && Object.values(mcp).some((server) => "command" in server);
  const ready = needsFolder ? await readySandbox(runtime, sandbox.record.id, signal) : undefined;
  const env = { ...runtime.caller.env, ...(ready && (await redirectedVariables(ready))) };
  const [cwd, notify] = [ready?.folder ?? runtime.caller.cwd, runtime.caller.notify];
  return connectMcp(mcp, { cwd, env, signal, notify, logins: runtime, ...networkFor(env) });
}

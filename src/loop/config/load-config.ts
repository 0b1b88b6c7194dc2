import type { Agent } from "../../agents/agent.ts";
import { agentFromSpec } from "../../agents/from-spec.ts";
import { skillsIn } from "../../agents/skills/find.ts";
import type { Skill } from "../../agents/skills/skill.ts";
import { describeSkills, skillTool } from "../../agents/skills/tool.ts";
import { type Instructions, systemPrompt } from "../../agents/system-prompt.ts";
import { jsonSchemaOf } from "../../core/schema.ts";
import { decodeText } from "../../core/text/text.ts";
import type { Model } from "../../models/model.ts";
import { thinkingLevels } from "../../models/thinking.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { readFollowingLinks } from "../../sandbox/checkpoints/contents.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { redirectedVariables } from "../../sandbox/folders/commands/environment.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { clientTool } from "../../tools/client.ts";
import { connectMcp } from "../../tools/mcp/connect.ts";
import type { Tool } from "../../tools/tool.ts";
import type { RunConfig, StepContext } from "../context.ts";
import type { Extensions } from "../listeners/listeners.ts";
import { approvedNames, unmatchedApprovals } from "./approvals.ts";
import { networkFor } from "./network.ts";
import { codeAgentOf, modelOf } from "./registry.ts";

export async function loadRunConfig(context: StepContext, extensions: Extensions): Promise<RunConfig> {
  const { runtime, journal, signal } = context;
  const { id, settings, sandboxId } = journal.session;
  const defined = codeAgentOf(runtime, settings.agent) ?? agentFromSpec(settings.agent);
  const sandbox = sandboxId ? await openSandbox(runtime, sandboxId) : undefined;
  const instructions = sandbox && (await instructionsOf(sandbox));
  const skills = await skillsOf(defined, sandbox);
  const ownTools: Tool[] = [
    ...defined.tools.filter((tool) => sandbox || tool.files === "none" || tool.worksWithoutFiles),
    ...(skills.length > 0 ? [skillTool(skills)] : []),
    ...(defined.subagents.length > 0 ? await runtime.subagentTools(journal, defined) : []),
    ...(await runtime.boardTools(id)).filter(({ name }) => !defined.tools.some((tool) => tool.name === name)),
  ];
  const tools = overlay(overlay(ownTools, extensions.tools), journal.state.run?.tools?.map(clientTool));
  const dirs = sandbox?.main.record.dir ? sandbox.checkouts.map(({ record }) => record.dir) : undefined;
  const workplace = { instructions, dirs, subfolder: settings.subfolder, here: sandbox?.record.here ?? false };
  const prompt = systemPrompt({ prompt: defined.prompt, tools: sandbox ? tools : [] }, workplace);

  const mcp = await connectServers(runtime, defined, sandbox, signal);
  if (!signal.aborted) for (const notice of unmatchedApprovals(defined, tools, mcp)) runtime.caller.notify(notice);
  const currentAgent = () => ({
    ...defined,
    approve: approvedNames(defined, mcp.tools),
    tools: [...tools, ...mcp.tools],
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
      cacheKey: id,
      readBlob: (hash) => readBlob(runtime.store.db, hash),
    },
    async changedTools(signal) {
      const agent = (await mcp.refresh(signal)) ? currentAgent() : undefined;
      return agent && { agent, tools: describeTools(agent) };
    },
    model() {
      model ??= modelOf(runtime, settings, extensions, journal.session);
      return model;
    },
    [Symbol.asyncDispose]: async () => mcp[Symbol.asyncDispose](),
  };
}

const describeTools = ({ tools }: Agent) =>
  tools.map(({ name, description, schema }) => ({ name, description, inputSchema: jsonSchemaOf(schema) }));

/** A tool takes the place of an earlier one of its name. */
const overlay = (tools: readonly Tool[], more: readonly Tool[] = []): Tool[] => [
  ...tools.filter(({ name }) => !more.some((tool) => tool.name === name)),
  ...more,
];

/** The agent's own skills, then those of its sandbox that have other names. */
async function skillsOf({ skills, findsSkills }: Agent, sandbox: Sandbox | undefined): Promise<readonly Skill[]> {
  if (!findsSkills || !sandbox) return skills;
  const all = [...skills];
  for (const checkout of sandbox.checkouts) {
    const found = await skillsIn(checkout, filesOf(await loadCheckpoint(sandbox), checkout));
    for (const problem of found.problems) sandbox.runtime.caller.notify(problem);
    all.push(...found.skills.filter(({ name }) => !all.some((earlier) => earlier.name === name)));
  }
  return all;
}

/** A server that is a program runs in the sandbox, so that what it does to files is checkpointed. */
async function connectServers(
  runtime: SandboxRuntime,
  { mcp }: Agent,
  sandbox: Sandbox | undefined,
  signal: AbortSignal,
) {
  const needsFolder = sandbox && Object.values(mcp).some((server) => "command" in server);
  const ready = needsFolder ? await readySandbox(runtime, sandbox.record.id, signal) : undefined;
  const env = { ...runtime.caller.env, ...(ready && (await redirectedVariables(ready))) };
  const [cwd, notify] = [ready?.folder ?? runtime.caller.cwd, runtime.caller.notify];
  return connectMcp(mcp, { cwd, env, signal, notify, logins: runtime, ...networkFor(env) });
}

/** Reads the instruction files from the checkpoint, so that a fork which only talks needs no folder. */
async function instructionsOf(sandbox: Sandbox): Promise<Instructions[]> {
  const all: Instructions[] = [];
  for (const checkout of sandbox.checkouts) {
    const files = filesOf(await loadCheckpoint(sandbox), checkout);
    for (const file of ["AGENTS.md", "CLAUDE.md"]) {
      const bytes = await readFollowingLinks(checkout, files, file);
      if (!bytes) continue;
      const text = decodeText(bytes);
      // Two branches of one repository mostly say the same.
      if (!all.some((earlier) => earlier.text === text)) all.push({ file: checkout.display(file), text });
      break;
    }
  }
  return all;
}

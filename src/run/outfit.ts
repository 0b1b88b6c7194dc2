import type { JSONSchema7 } from "@ai-sdk/provider";
import { z } from "zod";
import type { Agent } from "../agents/agent.ts";
import { agentFromSpec } from "../agents/from-spec.ts";
import { systemPrompt, type Workplace } from "../agents/system-prompt.ts";
import { decodeText } from "../core/decode.ts";
import type { Model, ModelRequest, ToolDefinition } from "../models/model.ts";
import { resolveModel } from "../models/resolve.ts";
import { thinkingLevels } from "../models/thinking.ts";
import { filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { readFollowingLinks } from "../sandbox/checkpoints/contents.ts";
import type { SandboxHost } from "../sandbox/host.ts";
import { openSandbox, type Sandbox } from "../sandbox/sandbox.ts";
import { readBlob } from "../store/blobs.ts";
import type { SessionRecord } from "../store/sessions.ts";
import type { Tool } from "../tools/tool.ts";

/** What a run works with. It stays the same for the whole run, which keeps the provider's cache warm. */
export interface Outfit {
  readonly agent: Agent;
  readonly model: Model;
  readonly request: Omit<ModelRequest, "entries" | "signal" | "onEvent">;
}

export async function loadOutfit(host: SandboxHost, session: SessionRecord): Promise<Outfit> {
  const { settings, sandboxId } = session;
  const whole = agentFromSpec(settings.agent);
  const agent = sandboxId ? whole : { ...whole, tools: whole.tools.filter((tool) => tool.files === "none") };
  const sandbox = sandboxId ? await openSandbox(host, sandboxId) : undefined;
  const [model, instructions] = await Promise.all([
    resolveModel(settings.model, host.env),
    sandbox && instructionsOf(sandbox),
  ]);
  const request = {
    system: systemPrompt(agent, { instructions, subfolder: settings.subfolder, here: sandbox?.record.here ?? false }),
    tools: agent.tools.map(definitionOf),
    thinking: thinkingLevels.find((level) => level === settings.thinking),
    contextWindow: settings.contextWindow ?? agent.contextWindow,
    cacheKey: session.id,
    readBlob: (hash: string) => readBlob(host.store.db, hash),
  };
  return { agent, model, request };
}

/** Read from the checkpoint, so that a fork which only talks needs no folder. */
async function instructionsOf(sandbox: Sandbox): Promise<Workplace["instructions"]> {
  const files = filesOf(await loadCheckpoint(sandbox), sandbox.main);
  for (const file of ["AGENTS.md", "CLAUDE.md"]) {
    const bytes = await readFollowingLinks(sandbox.main, files, file);
    if (bytes) return { file, text: decodeText(bytes) };
  }
  return undefined;
}

function definitionOf({ name, description, schema }: Tool): ToolDefinition {
  const { $schema: _, ...inputSchema } = z.toJSONSchema(schema, { target: "draft-7", io: "input" });
  return { name, description, inputSchema: inputSchema as JSONSchema7 };
}

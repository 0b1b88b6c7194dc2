// The protocol does not settle what an agent's token counts include, and agents differ.
import type { PromptResponse } from "@agentclientprotocol/sdk/unstable";
import { TimeLimit } from "../../core/async/time-limit.ts";
import { getArray, getNumber, getString, tryParseJson } from "../../core/text/json.ts";
import { addUsage, noUsage, type Usage } from "../../core/usage.ts";
import { Program } from "../../exec/program.ts";
import type { Launch } from "./transport.ts";

const exportTimeoutMs = 30_000;
const maxExportBytes = 256 * 1024 * 1024;

const count = (from: unknown, ...path: string[]) => Math.max(0, Math.round(getNumber(from, ...path) ?? 0));

/** The tokens of the response. `agent` is the name that the agent gives itself. */
export function reportedTokens(agent: string | undefined, response: PromptResponse | undefined): Usage {
  const of = (key: string) => count(response?.usage, key);
  const [cacheReadTokens, cacheWriteTokens] = [of("cachedReadTokens"), of("cachedWriteTokens")];
  // Gemini CLI has cached input within its input. It and OpenCode have reasoning outside their output.
  const cached = agent === "gemini-cli" ? 0 : cacheReadTokens + cacheWriteTokens;
  const reasoning = agent === "gemini-cli" || agent === "OpenCode" ? of("thoughtTokens") : 0;
  const [inputTokens, outputTokens] = [of("inputTokens") + cached, of("outputTokens") + reasoning];
  return { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, costUsd: null };
}

export const reportsLastRequestOnly = (agent: string | undefined): boolean => agent === "OpenCode";

/**
 * Adds up OpenCode's requests from `since` on, which `opencode export` lists. Undefined if that cannot be read. The cost
 * is only that of its subagents, since the total that OpenCode reports has the rest.
 */
export async function exportedTokens(launch: Launch, sessionId: string, since: number): Promise<Usage | undefined> {
  const command = launch.args.indexOf("acp");
  if (command < 0) return undefined;
  let total = noUsage;
  // Each subagent has a session of its own, which joins the set as its call is read.
  const sessionIds = new Set([sessionId]);
  for (const id of sessionIds) {
    const exported = tryParseJson(
      await outputOf({ ...launch, args: [...launch.args.slice(0, command), "export", id] }),
    );
    if (exported === undefined) return undefined;
    for (const message of getArray(exported, "messages")) {
      if (getString(message, "info", "role") !== "assistant" || count(message, "info", "time", "created") < since)
        continue;
      const costUsd = id === sessionId ? null : (getNumber(message, "info", "cost") ?? null);
      total = addUsage(total, { ...tokensOfMessage(message), costUsd });
      for (const subagentId of subagentsOf(message)) sessionIds.add(subagentId);
    }
  }
  return total === noUsage ? undefined : total;
}

const subagentsOf = (message: unknown): string[] =>
  getArray(message, "parts")
    .filter((part) => getString(part, "tool") === "task")
    .flatMap((part) => getString(part, "state", "metadata", "sessionId") ?? []);

function tokensOfMessage(message: unknown): Usage {
  const of = (...path: string[]) => count(message, "info", "tokens", ...path);
  const [cacheReadTokens, cacheWriteTokens] = [of("cache", "read"), of("cache", "write")];
  const inputTokens = of("input") + cacheReadTokens + cacheWriteTokens;
  return {
    inputTokens,
    outputTokens: of("output") + of("reasoning"),
    cacheReadTokens,
    cacheWriteTokens,
    costUsd: null,
  };
}

async function outputOf(launch: Launch): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  let onEnd = () => {};
  const ended = new Promise<void>((resolve) => {
    onEnd = resolve;
  });
  const onOutput = (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > maxExportBytes) program.fail("it printed too much");
    else chunks.push(chunk);
  };
  const program = new Program({ ...launch, exitGraceMs: 0, onOutput, onEnd });
  using _ = new TimeLimit(exportTimeoutMs, () => program.fail("it took too long"));
  await program.start().catch(() => program.end());
  await ended;
  return Buffer.concat(chunks).toString();
}

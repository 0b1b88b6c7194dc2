// A blame as a record of the Agent Trace specification: https://agent-trace.dev
import { randomUUID } from "node:crypto";
import { groupBy } from "../../core/groups.ts";
import { version } from "../../package.ts";
import type { Blame } from "./result.ts";
import { stretchesOf } from "./stretches.ts";

export interface AgentTrace {
  /** That of the specification. */
  version: string;
  id: string;
  timestamp: string;
  vcs?: { type: "git"; revision: string };
  tool: { name: string; version: string };
  files: { path: string; conversations: Conversation[] }[];
}

interface Conversation {
  url: string;
  contributor: { type: "ai"; model_id?: string };
  ranges: { start_line: number; end_line: number }[];
  related: { type: string; url: string }[];
}

const specVersion = "0.1.0";
const maxModelIdChars = 250;

/**
 * The specification wants `provider/model`. We record an outside agent's model under the agent's name, so its provider
 * is known only for its maker's own models. A script's id is a local path.
 */
function modelIdOf(model: string | null): { model_id?: string } {
  const id = model?.replace(/^claude-code\/(?=claude-)/, "anthropic/").replace(/^codex\/(?=gpt-)/, "openai/") ?? "";
  const isKnown = /^(?!(?:acp|claude-code|codex|script)\/)[^/]+\/./.test(id) && id.length <= maxModelIdChars;
  return isKnown ? { model_id: id } : {};
}

const urlOf = (...parts: string[]) => `offshoot://sessions/${parts.map(encodeURIComponent).join("/")}`;

/**
 * Each step is one conversation. A line that no step wrote is in none, since it need not be a person's. Records are
 * made to be shared, so they hold no prompt.
 */
export function agentTraceOf(blame: Blame): AgentTrace {
  const { pathInRepository: path, revision } = blame;
  const written = stretchesOf(blame).flatMap(({ step, ...stretch }) => (step ? { step, ...stretch } : []));
  const conversations = Array.from(
    groupBy(written, ({ step }) => step),
    ([{ sessionId, entryId, model }, stretches]): Conversation => ({
      url: urlOf(sessionId, "entries", entryId),
      contributor: { type: "ai", ...modelIdOf(model) },
      ranges: stretches.map(({ from, to }) => ({ start_line: from, end_line: to })),
      related: [{ type: "session", url: urlOf(sessionId) }],
    }),
  );
  return {
    version: specVersion,
    id: randomUUID(),
    timestamp: new Date().toISOString(),
    // The specification has ranges refer to the revision, so a file with uncommitted edits has none.
    ...(revision && { vcs: { type: "git", revision } }),
    tool: { name: "offshoot", version },
    files: [{ path, conversations }],
  };
}

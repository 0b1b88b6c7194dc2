// A blame as a record of the Agent Trace specification: https://agent-trace.dev
import { randomUUID } from "node:crypto";
import { groupBy } from "../../core/groups.ts";
import { version } from "../../package.ts";
import type { Blame } from "./result.ts";
import { type Stretch, stretchesOf } from "./stretches.ts";

const specVersion = "0.1.0";
const maxModelIdChars = 250;

/** Each step is one conversation. A line that no step wrote is in none, since it need not be a person's. */
export function agentTraceOf(blame: Blame) {
  const { path, revision } = blame;
  const written = stretchesOf(blame).flatMap(({ step, ...stretch }) => (step ? { step, ...stretch } : []));
  const steps = [...groupBy(written, ({ step }) => step).entries()];
  const urlOf = (sessionId: string, rest = "") => `offshoot://sessions/${encodeURIComponent(sessionId)}${rest}`;
  const rangeOf = ({ from, to }: Stretch) => ({ start_line: from, end_line: to });
  const conversations = steps.map(([{ sessionId, entryId, model }, stretches]) => ({
    url: urlOf(sessionId, `/entries/${encodeURIComponent(entryId)}`),
    contributor: { type: "ai", ...(model && model.length <= maxModelIdChars && { model_id: model }) },
    ranges: stretches.map(rangeOf),
    related: [{ type: "session", url: urlOf(sessionId) }],
  }));
  const details = steps.map(([{ sessionName, seq, prompt }], index) => ({
    url: conversations[index]?.url,
    session_name: sessionName,
    seq,
    prompt,
  }));
  return {
    version: specVersion,
    id: randomUUID(),
    timestamp: new Date().toISOString(),
    // The specification has ranges refer to the revision, so a file with uncommitted edits has none.
    ...(revision && { vcs: { type: "git", revision } }),
    tool: { name: "offshoot", version },
    files: [{ path, conversations }],
    metadata: { offshoot: { steps: details } },
  };
}

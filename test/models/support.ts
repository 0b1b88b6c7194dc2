import { noUsage } from "../../src/core/usage.ts";
import { callModel } from "../../src/models/call.ts";
import { resolveModel } from "../../src/models/setup/resolve.ts";
import { startProvider } from "../support/provider/index.ts";

export const tools = [
  {
    name: "bash",
    description: "Runs a command.",
    inputSchema: { type: "object", properties: { command: { type: "string" } }, required: ["command"] },
  },
];

export const user = (text, more = {}) => ({ kind: "user", text, ...more });
export const note = (text) => ({ kind: "note", text });
export const text = (words) => ({ type: "text", text: words });
export const toolCall = (id, input = "{}", name = "bash") => ({ type: "tool_call", id, name, input });

export const reply = (parts, more = {}) => ({
  kind: "assistant",
  model: "other/model",
  parts: typeof parts === "string" ? [text(parts)] : parts,
  finish: "stop",
  usage: noUsage,
  ...more,
});

export const result = (callIndex, words, more = {}) => ({
  kind: "tool_result",
  callIndex,
  tool: "bash",
  status: "ok",
  text: words,
  ...more,
});

export const compaction = (words, keptFrom, more = {}) => ({
  kind: "compaction",
  text: words,
  keptFrom,
  model: "other/model",
  usage: noUsage,
  ...more,
});

/** Appends bodies as entries. A prompt begins a run, unless it names one. */
export function append(entries, ...bodies) {
  for (const body of bodies) {
    const seq = entries.length + 1;
    const runId = body.kind === "user" ? `run${seq}` : (entries.at(-1)?.runId ?? null);
    entries.push({
      id: `e${seq}`,
      seq,
      threadId: "t",
      runId,
      checkpointId: null,
      changed: [],
      changedLocal: [],
      createdAt: 0,
      ...body,
    });
  }
  return entries;
}

export const thread = (...bodies) => append([], ...bodies);

const starts = {
  "image/png": "\x89PNG\r\n\x1a\n",
  "image/gif": "GIF89a\x01\x00\x01\x00",
  "application/pdf": "%PDF-1.4\n",
};

/** An attachment whose blob's name says how to make its bytes, so that no test needs a store. */
export function attachment(name, mediaType = "image/png", { bytes = 64, pages = undefined } = {}) {
  return { name, mediaType, bytes, pages, blob: JSON.stringify({ name, mediaType, bytes, pages }) };
}

export async function readBlob(hash) {
  const { name, mediaType, bytes, pages = 0 } = JSON.parse(hash);
  if (mediaType.startsWith("text/")) return Buffer.from(`The text of ${name}`);
  const content = Buffer.from((starts[mediaType] ?? "") + "/Type /Page\n".repeat(pages), "latin1");
  return Buffer.concat([content], Math.max(bytes, content.length));
}

export const requestFor = (entries, more = {}) => ({
  system: "You are a test.",
  entries,
  tools,
  cacheKey: "session",
  signal: new AbortController().signal,
  readBlob,
  onEvent() {},
  ...more,
});

/** A strict provider, a model that talks to it, and a thread that grows with each reply. */
export async function converse(id, { env = {}, ...options } = {}) {
  const provider = await startProvider(options);
  const model = await resolveModel(id, { ...provider.env, ...env });
  const entries = [];
  const events = [];
  return {
    ...provider,
    model,
    entries,
    events,
    add: (...bodies) => append(entries, ...bodies),
    shown: (type) => events.flatMap((event) => (event.type === type ? [event.delta ?? event.text ?? event] : [])),
    /** Asks for the next reply, with the given answers queued, and stores it. */
    async turn(answers, { model: other, ...more } = {}) {
      provider.reply(...[answers].flat());
      const request = requestFor(entries, { onEvent: (event) => events.push(event), ...more });
      const body = await callModel(other ? await resolveModel(other, provider.env) : model, request);
      append(entries, JSON.parse(JSON.stringify(body)));
      return body;
    },
  };
}

// One small real request, which is the only way to learn whether a key, an address and a model's name work together.
import { settingsFolders } from "../agents/settings-folders.ts";
import { openRuntime, type RuntimeOptions } from "../app/open-runtime.ts";
import { callsOf, type Entry, textOf } from "../core/entries.ts";
import { noChanges } from "../core/file-changes.ts";
import { option, phrase } from "../core/hints/phrase.ts";
import { clip } from "../core/text/text.ts";
import { callModel } from "../models/call.ts";
import type { Model, ModelRequest } from "../models/model.ts";
import { thinkingLevels } from "../models/thinking.ts";
import { firstSettings, modelFor } from "../runs/settings.ts";
import { type Outcome, ok } from "./finding.ts";

/** Enough for a model that thinks first. */
const mostOutputTokens = 4_096;
/** Enough for a local server to load its model. */
const longestSilenceMs = 120_000;

const ping = {
  name: "ping",
  description: "Checks the connection.",
  inputSchema: { type: "object", properties: { word: { type: "string" } } },
} as const;

const prompt: Entry = {
  ...{ id: "ping", seq: 1, threadId: "", runId: null, checkpointId: null, createdAt: 0, ...noChanges },
  kind: "user",
  text: "Call the tool ping with the word hello. Say nothing else.",
};

/** Asks the model that a new session would get, or `chosen`, to call a tool. Rejects with what a run would fail with. */
export async function checkLive(options: RuntimeOptions, chosen: string | undefined): Promise<Outcome> {
  await using runtime = await openRuntime(options);
  const { repository } = await settingsFolders(options);
  const settings = await firstSettings(runtime, repository, { model: chosen });
  const model = await modelFor(runtime, settings, { repository });
  if (model.scripted) return ok(`${model.id} is a script, so nothing was sent`);

  const notices: string[] = [];
  const request: ModelRequest = {
    system: "You are testing a connection.",
    entries: [prompt],
    tools: [ping],
    thinking: thinkingLevels.find((level) => level === settings.thinking),
    cacheKey: "doctor",
    signal: new AbortController().signal,
    readBlob: () => Promise.reject(new Error("The request has no attachments.")),
    onEvent: (event) => event.type === "notice" && notices.push(event.text.replace(/\.$/, "")),
  };
  const reply = await callModel(forOneShortTry(model), request);
  if (callsOf(reply).some(({ name }) => name === ping.name)) {
    const tokens = reply.usage.inputTokens + reply.usage.outputTokens;
    return ok([`${model.id} answered and called a tool, in ${tokens} tokens`, ...notices].join("; "));
  }
  const said = textOf(reply).trim();
  return {
    status: "error",
    message: `${model.id} answered, but did not call the tool: ${said ? `it said '${clip(said, 120)}'` : "it said nothing"}`,
    hint: phrase`An agent needs tools. Turn them on in the model's server, or choose another model with ${option("model")}.`,
  };
}

const forOneShortTry = (model: Model): Model => ({
  ...model,
  rules: { ...model.rules, maxOutputTokens: Math.min(model.rules.maxOutputTokens, mostOutputTokens) },
  retryPolicy: { ...model.retryPolicy, attempts: 1, stallMs: Math.min(model.retryPolicy.stallMs, longestSilenceMs) },
});

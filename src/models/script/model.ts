import { ReadableStream } from "node:stream/web";
import { setTimeout as sleep } from "node:timers/promises";
import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Entry } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { clip, firstLine } from "../../core/text/text.ts";
import type { Model, PreparedRequest } from "../model.ts";
import { chat } from "../protocols/chat.ts";
import { usualOutputTokens } from "../setup/families.ts";
import { readScript, type Script, type ScriptedReply } from "./file.ts";

const summary = { text: "(A scripted model writes no summary.)" };

/** A model that reads its replies from a file. It keeps no state, so it continues correctly after a crash or a fork. */
export const scriptedModel = async (id: string, file: string): Promise<Model> => playerOf(id, await readScript(file));

export function playerOf(id: string, script: Script): Model {
  return {
    id,
    scripted: true,
    contextWindow: undefined,
    priced: false,
    rules: { ...chat.rules("", undefined), maxOutputTokens: usualOutputTokens },
    retryPolicy: { attempts: 1, baseDelayMs: 0, stallMs: 300_000 },
    costOf: () => null,
    async stream(attempt) {
      // A model can be registered under another id, which its entries then have, so the id is read from `this`.
      const reply = attempt.purpose === "summary" ? summary : nextReply(script, this.id, attempt.entries);
      return ReadableStream.from(play(reply, attempt));
    },
  };
}

function nextReply(script: Script, id: string, entries: readonly Entry[]): ScriptedReply {
  let prompt = "";
  let rule: Script["rules"][number] | undefined;
  let sincePrompt = 0;
  let withoutRule = 0;
  for (const entry of entries) {
    if (entry.kind === "user") {
      prompt = entry.text;
      rule = script.rules.find(({ when }) => entry.text.includes(when));
      sincePrompt = 0;
    } else if (entry.kind === "assistant" && entry.model === id) {
      if (rule) sincePrompt++;
      else withoutRule++;
    }
  }
  const reply = rule ? rule.replies[sincePrompt] : script.replies[withoutRule];
  if (reply) return reply;
  throw new OffshootError(
    "model_failed",
    `The script ${id.slice("script/".length)} has no reply left for '${clip(firstLine(prompt), 60)}'.`,
    rule
      ? `Add a reply to its rule for '${rule.when}'. The last one should call no tool.`
      : "Add a reply to it, or a rule whose 'when' is part of that prompt.",
  );
}

async function* play(
  reply: ScriptedReply,
  { entries, signal }: PreparedRequest,
): AsyncGenerator<LanguageModelV3StreamPart> {
  const { calls = [], pace = 0, argsPace = 0 } = reply;
  for (const type of ["reasoning", "text"] as const) {
    for await (const delta of paced(reply[type] ?? "", pace, signal)) yield { type: `${type}-delta`, id: type, delta };
  }
  for (const [index, { tool, args = {} }] of calls.entries()) {
    const [id, input] = [`script_${entries.length}_${index}`, JSON.stringify(args)];
    yield { type: "tool-input-start", id, toolName: tool };
    for await (const delta of paced(input, argsPace, signal)) yield { type: "tool-input-delta", id, delta };
    yield { type: "tool-call", toolCallId: id, toolName: tool, input };
  }
  yield {
    type: "finish",
    finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
  };
}

/** Word by word, or with no pace all at once. */
async function* paced(text: string, paceMs: number, signal: AbortSignal | undefined): AsyncGenerator<string> {
  for (const delta of paceMs > 0 ? text.split(/(?<=\s)(?=\S)/) : [text]) {
    if (paceMs > 0 && delta) await sleep(paceMs, undefined, { signal });
    yield delta;
  }
}

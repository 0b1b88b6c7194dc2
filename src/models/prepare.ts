import type { Entry } from "../core/entries.ts";
import { messageOf } from "../core/errors.ts";
import { type Repaired, repair, toPrompt } from "../core/repair/repair.ts";
import type { RequestSettings } from "./failures/request-fallbacks.ts";
import type { Model, ModelRequest, PreparedRequest } from "./model.ts";
import { fitTools } from "./tool-schemas.ts";
import { leastOutputTokens, roomForReply } from "./window.ts";

/** What one turn of a run leaves for the next. None of it is needed to make a correct request. */
export interface RequestCache {
  terms: RequestSettings;
  repaired?: Repaired;
  blobs: ReadonlyMap<string, Uint8Array>;
  tools?: { readonly given: ModelRequest["tools"]; readonly fitted: PreparedRequest["tools"] };
}

const memories = new WeakMap<readonly Entry[], RequestCache>();

export function requestCacheOf(model: Model, { entries, stored = entries, tools }: ModelRequest): RequestCache {
  const hasTools = tools.length > 0;
  const known = memories.get(stored);
  if (known?.terms.target.model === model.id && known.terms.target.hasTools === hasTools) return known;
  const target = { ...model.rules, model: model.id, hasTools };
  const terms = { target, maxOutputTokens: model.rules.maxOutputTokens, setsThinking: true };
  const memory = { terms, blobs: new Map() };
  memories.set(stored, memory);
  return memory;
}

export async function prepareAttempt(
  model: Model,
  request: ModelRequest,
  memory: RequestCache,
  outputLimit: number,
): Promise<PreparedRequest> {
  const { terms } = memory;
  const stored = repair(request.stored ?? request.entries, terms.target, memory.repaired);
  const repaired = request.stored ? repair(request.entries, terms.target, stored) : stored;
  const blobs = await readBlobs(repaired.blobs, memory.blobs, request);
  memory.repaired = stored;
  memory.blobs = blobs;
  if (memory.tools?.given !== request.tools)
    memory.tools = { given: request.tools, fitted: fitTools(request.tools, model.rules) };
  const room = Math.max(leastOutputTokens, roomForReply(model, request));
  const prompt = toPrompt(repaired, request.system, blobs);
  return {
    entries: request.entries,
    prompt: (await request.revise?.(prompt, request.purpose ?? "reply")) ?? prompt,
    tools: memory.tools.fitted,
    maxOutputTokens: Math.min(terms.maxOutputTokens, outputLimit, room),
    thinking: terms.setsThinking ? request.thinking : undefined,
    cacheKey: request.cacheKey,
    purpose: request.purpose,
    signal: request.signal,
  };
}

async function readBlobs(
  hashes: readonly string[],
  known: ReadonlyMap<string, Uint8Array>,
  request: ModelRequest,
): Promise<Map<string, Uint8Array>> {
  const blobs = new Map<string, Uint8Array>();
  for (const hash of hashes) {
    try {
      blobs.set(hash, known.get(hash) ?? (await request.readBlob(hash)));
    } catch (error) {
      // A lost attachment must not fail every request from here on. The model is told of it too.
      request.onEvent({ type: "notice", text: `An attachment could not be read and is left out: ${messageOf(error)}` });
    }
  }
  return blobs;
}

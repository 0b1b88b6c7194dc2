import type { Entry } from "../core/entries.ts";
import { messageOf } from "../core/errors.ts";
import { type Repaired, repair, toPrompt } from "../core/repair/repair.ts";
import type { RequestSettings } from "./failures/request-fallbacks.ts";
import type { Model, ModelRequest, PreparedRequest } from "./model.ts";
import { fitTools } from "./tool-schemas.ts";
import { leastOutputTokens, roomForReply } from "./window.ts";

/** What one turn of a run caches for the next. None of it is needed to make a correct request. */
export interface RequestCache {
  /** The output limit that `settings` started with. */
  readonly askedTokens: number;
  settings: RequestSettings;
  repaired?: Repaired;
  blobs: ReadonlyMap<string, Uint8Array>;
  tools?: { readonly given: ModelRequest["tools"]; readonly fitted: PreparedRequest["tools"] };
}

const caches = new WeakMap<readonly Entry[], RequestCache>();

export function requestCacheOf(model: Model, request: ModelRequest): RequestCache {
  const { entries, stored = entries, tools, maxOutputTokens: askedTokens = model.rules.maxOutputTokens } = request;
  const hasTools = tools.length > 0;
  const known = caches.get(stored);
  const isSame = known?.settings.target.model === model.id && known.settings.target.hasTools === hasTools;
  if (isSame && known.askedTokens === askedTokens) return known;
  const target = { ...model.rules, model: model.id, hasTools };
  const settings = {
    target,
    maxOutputTokens: askedTokens,
    setsThinking: true,
    mustThink: false,
    without: [],
  };
  const cache = { askedTokens, settings, blobs: new Map() };
  caches.set(stored, cache);
  return cache;
}

export async function prepareAttempt(
  model: Model,
  request: ModelRequest,
  cache: RequestCache,
  outputLimit: number,
): Promise<PreparedRequest> {
  const { settings } = cache;
  const stored = repair(request.stored ?? request.entries, settings.target, cache.repaired);
  const repaired = request.stored ? repair(request.entries, settings.target, stored) : stored;
  const blobs = await readBlobs(repaired.blobs, cache.blobs, request);
  cache.repaired = stored;
  cache.blobs = blobs;
  if (cache.tools?.given !== request.tools)
    cache.tools = { given: request.tools, fitted: fitTools(request.tools, model.rules) };
  const room = Math.max(leastOutputTokens, roomForReply(model, request));
  const thinking = settings.mustThink && request.thinking === "off" ? "low" : request.thinking;
  const prompt = toPrompt(repaired, request.system, blobs);
  return {
    entries: request.entries,
    prompt: (await request.revise?.(prompt, request.purpose ?? "reply")) ?? prompt,
    tools: cache.tools.fitted,
    maxOutputTokens: Math.min(settings.maxOutputTokens, outputLimit, room),
    thinking: settings.setsThinking ? thinking : undefined,
    temperature: request.temperature,
    providerOptions: request.providerOptions,
    without: settings.without,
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

import { createHash } from "node:crypto";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status = 400,
    readonly code?: string,
  ) {
    super(message);
  }
}

export function demand(condition, message, status?, code?) {
  if (!condition) throw new Refusal(message, status, code);
}

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const isBlank = (text) => typeof text !== "string" || text.trim() === "";

/** Signatures are hashes of what they cover, so they hold across servers and processes. */
export const sign = (...covered) => createHash("sha256").update(JSON.stringify(covered)).digest("hex").slice(0, 16);

/** A reply's text, or a call's arguments, as the deltas that it is streamed in. */
export function deltasOf(text) {
  if (Array.isArray(text)) return text;
  const middle = Math.ceil(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)].filter(Boolean);
}

export function checkStrings(value) {
  if (typeof value === "string") demand(value.isWellFormed(), "The request body is not valid JSON: lone surrogate");
  else if (Array.isArray(value)) value.forEach(checkStrings);
  else if (isObject(value)) Object.entries(value).forEach(checkStrings);
}

export function checkIds(ids, pattern) {
  for (const id of ids)
    demand(typeof id === "string" && pattern.test(id), `Tool call id '${id}' must match ${pattern}`);
  demand(new Set(ids).size === ids.length, "Tool call ids must be unique");
}

/** Every call has one result in the next turn, and every result a call in the turn before. */
export function checkPairs(messages, noResult, noCall) {
  for (const [index, each] of messages.entries()) {
    const answered = messages[index + 1]?.results.map((result) => result.id) ?? [];
    for (const { id } of each.calls) demand(answered.includes(id), `${noResult} ${id}`);
    const asked = messages[index - 1]?.calls.map((call) => call.id) ?? [];
    for (const { id } of each.results) demand(asked.includes(id), `${noCall} ${id}`);
    demand(each.results.length <= asked.length, "Each call must have a single result");
  }
}

export function checkCalls(request) {
  for (const { name, args } of request.calls) {
    demand(/^[\w-]{1,64}$/.test(name), `The name of call '${name}' does not match the pattern`);
    demand(isObject(args), "Tool call arguments: Input should be a valid dictionary");
  }
}

function* subschemas(schema) {
  if (!isObject(schema)) return;
  yield schema;
  const { properties = {}, $defs = {}, items, anyOf = [], oneOf = [], allOf = [] } = schema;
  for (const each of [...Object.values(properties), ...Object.values($defs), items, ...anyOf, ...oneOf, ...allOf]) {
    yield* subschemas(each);
  }
}

export function checkTools(
  tools,
  { names, plainRoot = false, arrayItems = false, keywordsByType = false, keys = /^/ },
) {
  demand(new Set(tools.map((tool) => tool.name)).size === tools.length, "Tool names must be unique");
  for (const { name, schema } of tools) {
    demand(names.test(name), `Tool name '${name}' must match ${names}`);
    if (plainRoot) {
      demand(schema?.type === "object" && isObject(schema.properties), `${name}: the schema must be an object`);
      demand(!schema.anyOf && !schema.oneOf && !schema.allOf, `${name}: no oneOf, allOf or anyOf at the top level`);
    }
    for (const each of subschemas(schema)) {
      if (arrayItems) demand(each.type !== "array" || isObject(each.items), `${name}: array schema missing items`);
      if (keywordsByType) {
        demand(!each.items || each.type === "array", `${name}: items: field predicate failed: $type == Type.ARRAY`);
        const isOfObject = each.properties || each.required;
        demand(!isOfObject || each.type === "object", `${name}: properties: only allowed for OBJECT type`);
      }
      for (const key of Object.keys(each.properties ?? {})) {
        demand(keys.test(key), `${name}: Property keys should match pattern ${keys}`);
      }
    }
  }
}

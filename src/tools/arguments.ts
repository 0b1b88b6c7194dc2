import { usualArguments } from "../core/calls/argument-names.ts";
import { coerce, unknownKeys } from "../core/calls/coerce.ts";
import { check, jsonSchemaOf } from "../core/schema.ts";
import { isObject } from "../core/text/json.ts";
import { clip, listSome } from "../core/text/text.ts";
import { builtinTools } from "./builtin.ts";
import type { Tool } from "./tool.ts";

export type ReadArguments =
  | { readonly problems: string }
  | {
      readonly problems?: undefined;
      /** The arguments as they were understood, and as the tool's schema gives them back. */
      readonly json: unknown;
      readonly value: unknown;
      /** A line for the result, if an argument had no effect. */
      readonly remark?: string;
    };

/** Other agents' tools take these, to show to a person. They ask for nothing. */
const comments = ["description", "explanation", "justification", "instruction", "reason"];

/** Reads a call's arguments as its model meant them. */
export async function readArguments(tool: Tool, given: unknown): Promise<ReadArguments> {
  const schema = jsonSchemaOf(tool.schema);
  const isBuiltIn = builtinTools.includes(tool);
  const unwrapped = typeof given === "string" ? coerce(given, { type: "object" }) : given;
  const named =
    (isBuiltIn || tool.name === "skill") && isObject(unwrapped) ? usualArguments(tool.name, unwrapped) : unwrapped;
  // A user's schema may have a meaning of its own for what we would change, so it is asked first.
  const asGiven = await check(tool.schema, named, "arguments");
  const json = asGiven.problems === undefined ? named : coerce(named, schema);
  const checked = json === named ? asGiven : await check(tool.schema, json, "arguments");

  // What a schema passes on, as an MCP tool's does, is for the tool to judge.
  const wasPassedOn = (key: string) =>
    "value" in checked && Object.hasOwn(Object(checked.value), key.split(".")[0] ?? "") && checked.value === json;
  const unknown = unknownKeys(json, schema).filter((key) => !wasPassedOn(key));
  const names = Object.keys(schema.properties ?? {}).join(", ") || "none";
  const lacks = `${tool.name} has no argument ${listSome(unknown.map((key) => JSON.stringify(clip(key, 60))))}. It takes: ${names}.`;
  // To run a call without its `dry_run` or its `cwd` would do what was not asked for.
  const isRefused = isBuiltIn && unknown.some((key) => !comments.includes(key));
  const problems = [
    ...(checked.problems === undefined ? [] : [checked.problems]),
    ...(isRefused ? [`- ${lacks}`] : []),
  ];
  if (checked.problems !== undefined || isRefused) return { problems: problems.join("\n") };
  return { json, value: checked.value, ...(unknown.length > 0 && { remark: `[Ignored: ${lacks}]` }) };
}

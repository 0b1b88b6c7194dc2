import { usualArguments } from "../../core/calls/argument-names.ts";
import { isObject, tryParseJson } from "../../core/text/json.ts";
import type { CallView } from "../../views/entry.ts";

type Call = Pick<CallView, "name" | "input" | "title">;

/** The call's arguments, or an empty object if the model's JSON is broken. */
export function argumentsOf({ name, input }: Call): Record<string, unknown> {
  const value = tryParseJson(input);
  return isObject(value) ? usualArguments(name, value) : {};
}

/** A short form of a call: the main argument of a built-in tool, or all the arguments of any other tool. */
export function summarizeCall(call: Call): string {
  if (call.title) return call.title;
  const { command, path, pattern, question, background, name, agent, prompt, subagent } = argumentsOf(call);
  const search = pattern && path ? `${pattern} in ${path}` : pattern;
  const main = {
    read: path,
    write: path,
    edit: path,
    grep: search,
    glob: search,
    ask: question,
    skill: name,
    apply: subagent,
    bash: command && background === true ? `(in the background) ${command}` : command,
    subagent: agent && `${agent}: ${prompt}`,
  }[call.name];
  if (typeof main === "string") return main;
  return call.input === "{}" ? "" : call.input;
}

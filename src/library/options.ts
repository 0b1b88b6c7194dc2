// The options that several methods share, checked and put in the form that the operations take.

import { types } from "node:util";
import { checkCount, checkSchema, checkType, ensure } from "../app/definitions/check.ts";
import { splitContent } from "../app/definitions/content.ts";
import { convertModelChoice } from "../app/definitions/convert.ts";
import type { AgentDefinition, Content, ModelChoice } from "../app/definitions/types.ts";
import { encodeRunContext } from "../core/carried.ts";
import { checkOneOf } from "../core/errors.ts";
import type { Schema } from "../core/schema.ts";
import { registerModel } from "../loop/config/registry.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { type ThinkingLevel, thinkingLevels } from "../models/thinking.ts";
import type { Prompt } from "../runs/input/send.ts";
import type { Choices } from "../runs/settings.ts";
import type { RewindOptions } from "../sessions/rewind/rewind.ts";

/** What a session remembers until it is given something else. */
export interface SessionChoices {
  /** An agent that was passed to `open`, the name or path of an agent file, or `default`. */
  readonly agent?: string | AgentDefinition;
  /** In place of the agent's own. */
  readonly model?: ModelChoice;
  readonly thinking?: ThinkingLevel;
  readonly contextWindow?: number;
  /** False cuts commands off from the network. */
  readonly network?: boolean;
}

export interface PromptOptions<Output extends Schema = Schema> extends SessionChoices, RunOptions<Output> {
  /** Sending a prompt with the same key again starts no second run, and gives the first one's result. */
  readonly idempotencyKey?: string;
  /** JSON for the run's tools, hooks, subagents and model function. It is stored, and never sent to the model. */
  readonly runContext?: unknown;
  readonly maxTurns?: number;
  readonly maxCostUsd?: number;
  /** Runs the prompt although the session's task is blocked, which otherwise refuses it. */
  readonly ignoreBlockers?: boolean;
  /** @internal What the text stands for, if it is a slash command. */
  readonly template?: Prompt["template"];
}

export interface SendOptions extends Omit<PromptOptions, "signal"> {
  /** When the prompt is to run. By default now, after any run in progress. */
  readonly at?: Date;
}

export function dueAtOf(at: Date | undefined): number | undefined {
  ensure(
    at === undefined || (types.isDate(at) && !Number.isNaN(at.getTime())),
    "at is not a valid Date.",
    "Pass one such as new Date(Date.now() + 60_000), or leave it out to run the prompt now.",
  );
  return at?.getTime();
}

export function graceMsOf(seconds = 25): number {
  const isFine = typeof seconds === "number" && seconds >= 0 && seconds <= 86_400;
  ensure(isFine, `The grace cannot be ${seconds} seconds.`, "Give from 0 to 86400.");
  return seconds * 1000;
}

export async function choicesOf(
  runtime: LoopRuntime,
  { agent, model, thinking, contextWindow, network }: SessionChoices,
): Promise<Choices> {
  checkCount("contextWindow", contextWindow);
  if (thinking !== undefined) checkOneOf("thinking", thinking, thinkingLevels);
  const name = typeof agent === "object" ? agent?.name : agent;
  ensure(agent === undefined || typeof name === "string", "That is not an agent.", "Pass an agent's name.");
  const converted = model === undefined ? undefined : await convertModelChoice(model, runtime.caller.env);
  return {
    agent: name,
    model: typeof converted === "object" ? await registerModel(runtime, converted) : converted,
    thinking,
    contextWindow,
    network,
  };
}

export async function promptOf(runtime: LoopRuntime, content: Content, options: PromptOptions): Promise<Prompt> {
  const { maxTurns, maxCostUsd, idempotencyKey, runContext, template } = options;
  ensure((options as SendOptions).at === undefined, "This would run the prompt now, whatever at says.", "Use send.");
  checkCount("maxTurns", maxTurns, 0);
  ensure(
    maxCostUsd === undefined || (Number.isFinite(maxCostUsd) && maxCostUsd > 0),
    `maxCostUsd cannot be ${maxCostUsd}.`,
    "Give a number above 0.",
  );
  ensure(
    idempotencyKey === undefined || (typeof idempotencyKey === "string" && idempotencyKey),
    "idempotencyKey is empty, or not a string.",
    "Give one, or leave it out.",
  );
  const { text, files: attach } = splitContent(content);
  const output = checkRunOptions(options);
  const carried = runContext === undefined ? undefined : { runContext: encodeRunContext(runContext) };
  return {
    kind: "prompt",
    ...(await choicesOf(runtime, options)),
    text,
    template,
    attach,
    maxTurns,
    maxCostUsd,
    idempotencyKey,
    output,
    carried,
    ignoreBlockers: options.ignoreBlockers === true,
  };
}

export interface RunOptions<Output extends Schema = Schema> {
  /** Aborting it stops the run, which then resolves with the status `stopped`. */
  readonly signal?: AbortSignal;
  /** The shape of the final answer, which the result then has as `output`. */
  readonly output?: Output;
}

export interface AnswerOptions<Output extends Schema = Schema> extends RunOptions<Output> {
  /** Refuses the answer unless this question is open. By default it is the last one that the handle has seen, if any. */
  readonly questionId?: string;
}

/** To be called before any input is stored. Gives the output schema as JSON Schema. */
export function checkRunOptions({ signal, output }: RunOptions) {
  ensure(
    signal === undefined || typeof signal?.addEventListener === "function",
    "signal is not an AbortSignal.",
    "Pass the signal of an AbortController, and not the controller.",
  );
  return output === undefined ? undefined : checkSchema("The output schema", output);
}

/** Only these two of what the program passed are for the supervisor. */
export const runOptionsOf = (options: RunOptions): RunOptions => ({ signal: options?.signal, output: options?.output });

export function rewindOptionsOf({ dryRun, force, confirmed }: RewindOptions): RewindOptions {
  checkType(force, "boolean", "force is not a boolean.", "Pass true, or leave it out.");
  ensure(
    confirmed === undefined || (Array.isArray(confirmed) && confirmed.every((path) => typeof path === "string")),
    "confirmed is not a list of paths.",
    "Pass the overwrites that { dryRun: true } gave.",
  );
  return { dryRun, force, confirmed };
}

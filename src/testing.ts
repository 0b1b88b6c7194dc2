// The `offshoot/testing` entry point: a model that needs no key and no network, for tests of your own agents.

import { createHash } from "node:crypto";
import type { LanguageModelV3FunctionTool, LanguageModelV3Prompt } from "@ai-sdk/provider";
import { OffshootError } from "./core/errors.ts";
import type { ScriptedModel as ModelChoice } from "./library/define.ts";
import type { Model } from "./models/model.ts";
import { scriptItems, scriptOf } from "./models/script/file.ts";
import { playerOf } from "./models/script/model.ts";

export type ScriptedReply =
  | string
  | {
      readonly text?: string;
      readonly reasoning?: string;
      readonly calls?: readonly { readonly tool: string; readonly args?: Readonly<Record<string, unknown>> }[];
      /** Milliseconds between words. */
      readonly pace?: number;
    };

/** Answers each prompt that holds the words in `when`, with one reply for each turn. */
export interface ScriptedRule {
  readonly when: string;
  readonly replies: readonly ScriptedReply[];
  readonly pace?: number;
}

export interface ScriptedModel extends ModelChoice {
  /** What it has been sent, oldest first, in the form of the AI SDK. */
  readonly requests: readonly {
    readonly prompt: LanguageModelV3Prompt;
    readonly tools: readonly LanguageModelV3FunctionTool[];
  }[];
}

/**
 * A model that gives these replies, in order through a session. It finds its place from the conversation, so it goes on
 * rightly after a resume, a fork or a rewind, and can serve many sessions. A run that finds no reply left fails.
 */
export function scriptedModel(script: readonly (ScriptedReply | ScriptedRule)[]): ScriptedModel {
  const checked = scriptItems.safeParse(script);
  if (!checked.success) {
    const [{ path = [], message = "" } = {}] = checked.error.issues;
    throw new OffshootError(
      "bad_input",
      `That is not a script: ${[...path, message].join(": ")}.`,
      "See the type ScriptedReply.",
    );
  }
  // The same script is the same model in every process, and counts only its own replies in a conversation.
  const id = `scripted/${createHash("sha256").update(JSON.stringify(checked.data)).digest("hex").slice(0, 8)}`;
  const player = playerOf(id, scriptOf(checked.data));
  const requests: ScriptedModel["requests"][number][] = [];
  const model: Model & ScriptedModel = {
    ...player,
    scripted: true,
    requests,
    stream(attempt) {
      requests.push({ prompt: structuredClone(attempt.prompt), tools: attempt.tools });
      return player.stream.call(this, attempt);
    },
  };
  return model;
}

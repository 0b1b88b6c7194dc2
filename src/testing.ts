// The `offshoot/testing` entry point: a model that needs no key and no network, for tests of your own agents.
import type { ScriptedModel } from "./app/definitions/types.ts";

export type { ScriptedModel };

export type ScriptedReply =
  | string
  | {
      readonly text?: string;
      readonly reasoning?: string;
      readonly calls?: readonly { readonly tool: string; readonly args?: Readonly<Record<string, unknown>> }[];
      /** Milliseconds between words. */
      readonly pace?: number;
      /** The same, for the words of a call's arguments. */
      readonly argsPace?: number;
    };

/** Answers each prompt that holds the words in `when`, with one reply for each turn. */
export interface ScriptedRule {
  readonly when: string;
  readonly replies: readonly ScriptedReply[];
  readonly pace?: number;
  readonly argsPace?: number;
}

/**
 * A model that gives these replies, in order through a session. It finds its place from the conversation, so it continues
 * rightly after a resume, a fork or a rewind, and can serve many sessions. A run that finds no reply left fails.
 */
export function scriptedModel(script: readonly (ScriptedReply | ScriptedRule)[]): ScriptedModel {
  // It is checked and played where it is used: that takes Zod, whose import sets globals.
  return { scripted: script, requests: [] };
}

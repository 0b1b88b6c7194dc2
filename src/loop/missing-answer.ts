// A reply with no call ends its run, so it has to hold a whole answer.
import { type AssistantBody, callsOf, type Entry, textOf } from "../core/entries.ts";
import { OffshootError, toFailure } from "../core/errors.ts";
import { option, phrase } from "../core/hints/phrase.ts";
import type { StepContext } from "./context.ts";
import type { NewEntry } from "./journal.ts";

const mostTries = 3;

const lacks = {
  empty: {
    request: "Your last reply was empty. Continue with the task, or give your answer if it is done.",
    what: "gave no answer: its reply was empty",
    hint: phrase`Send the prompt again in other words, or choose another model with ${option("model")}.`,
  },
  onlyThinking: {
    request: "Your last reply reached the output limit before it said anything. Think less, and take the next step.",
    what: "gave no answer: it reached its output limit before it said anything",
    hint: "Ask for less at once, or choose a lower level of thinking.",
  },
  cutOff: {
    request: "Your last reply was cut off by the output limit. Continue from exactly where it stopped.",
    what: "did not finish its answer: it reached its output limit",
    hint: "Ask for less at once, or tell it to continue.",
  },
};

function lackOf(reply: AssistantBody) {
  if (callsOf(reply).length > 0) return undefined;
  const isEmpty = !textOf(reply).trim();
  if (reply.finish === "length") return isEmpty ? lacks.onlyThinking : lacks.cutOff;
  return isEmpty ? lacks.empty : undefined;
}

/** If a model's reply is empty or cut off, returns a request to continue, or the run's failure. */
export function askForAnswer({ journal }: StepContext, reply: AssistantBody): NewEntry[] | undefined {
  const lack = lackOf(reply);
  // Half of a JSON answer is of no use, and the schema's check asks for all of it again.
  if (!lack || (lack === lacks.cutOff && journal.state.run?.output)) return undefined;
  if (triesSinceProgress(journal.entries) + 1 < mostTries) return [{ kind: "note", retry: true, text: lack.request }];
  const error = new OffshootError("model_failed", `${reply.model} ${lack.what}, in ${mostTries} tries.`, lack.hint);
  return [{ kind: "end", status: "failed", error: toFailure(error) }];
}

function triesSinceProgress(entries: readonly Entry[]): number {
  const progress = entries.findLastIndex(({ kind }) => kind === "user" || kind === "tool_result");
  return entries.slice(progress + 1).filter((entry) => entry.kind === "assistant" && lackOf(entry)).length;
}

/**
 * An outside agent does its own retrying, so its run fails at once if it refused, was cut off, or did nothing at all.
 * One that made calls and then said nothing is asked once more: Gemini CLI ends a turn that way when its model has failed.
 */
export function askOutsideForAnswer(
  { journal: { entries } }: StepContext,
  reply: AssistantBody,
  { hasActed }: { hasActed: boolean },
): NewEntry[] | undefined {
  const lack = lackOf(reply);
  const what = reply.finish === "refusal" ? "refused to continue" : lack?.what;
  if (!what) return undefined;
  if (reply.finish === "stop" && hasActed && !wasAskedAgain(entries))
    return [{ kind: "note", retry: true, text: lacks.empty.request }];
  const hint = "Send another prompt, or give the session another agent.";
  return [{ kind: "end", status: "failed", error: { code: "model_failed", message: `The agent ${what}.`, hint } }];
}

const wasAskedAgain = (entries: readonly Entry[]): boolean =>
  entries.findLast((entry) => entry.kind === "user" || (entry.kind === "note" && entry.retry))?.kind === "note";

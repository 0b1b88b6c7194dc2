// Checks runs that must end with JSON of a given shape. No tool or provider feature is used, so any model will do.
import type { JSONSchema7 } from "@ai-sdk/provider";
import { type AssistantBody, callsOf, type Entry, textOf } from "../core/entries.ts";
import type { Run } from "../core/fold.ts";
import { check, type Schema } from "../core/schema.ts";
import { jsonIn } from "../core/text/json-in.ts";
import { cachePerStore } from "../sandbox/system/runtime.ts";
import type { StepContext } from "./context.ts";
import type { NewEntry } from "./journal.ts";

const maxOutputAttempts = 3;

/** The callers' own schemas, by run. They can check more than the JSON Schema that is stored, which serves after a crash. */
export const outputSchemas = cachePerStore<Schema>(10_000);

export const outputRequest = (schema: JSONSchema7): NewEntry => ({
  kind: "note",
  text: `When you have dealt with the next message, your final reply must be only JSON that fits this schema:\n${JSON.stringify(schema)}`,
});

/** If a final reply does not fit the schema, returns a request to try again, or the run's failure. */
export async function verdictOn({ runtime, journal }: StepContext, reply: AssistantBody): Promise<NewEntry[]> {
  const { run } = journal.state;
  if (!run?.output || callsOf(reply).length > 0) return [];
  const json = jsonIn(textOf(reply));
  const schema = outputSchemas(runtime).get(run.id) ?? (await fromStored(run.output));
  const { problems } = json.problems === undefined ? await check(schema, json.value, "the reply") : json;
  if (problems === undefined) return [];
  if (retriesIn(journal.entries, run) + 1 < maxOutputAttempts) {
    return [
      {
        kind: "note",
        retry: true,
        text: `That reply does not fit the schema. Send only the corrected JSON.\n${problems}`,
      },
    ];
  }
  const message = `The model's answer did not fit the schema in ${maxOutputAttempts} tries:\n${problems}`;
  const hint = "Describe the schema's fields, make it simpler, or use a stronger model.";
  return [{ kind: "end", status: "failed", error: { code: "model_failed", message, hint } }];
}

const retriesIn = (entries: readonly Entry[], { id }: Run) =>
  entries.filter((entry) => entry.runId === id && entry.kind === "note" && entry.retry).length;

async function fromStored(schema: JSONSchema7): Promise<Schema> {
  const { z } = await import("zod");
  try {
    return z.fromJSONSchema(schema as Parameters<typeof z.fromJSONSchema>[0]);
  } catch {
    return z.unknown(); // Zod cannot read every schema back. The caller's own still checks the result.
  }
}

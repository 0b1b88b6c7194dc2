import type { z } from "zod";
import { badInput, type OffshootError } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";

/** `where` is the export's name, with the member and the line if they are known. */
export const refusal = (where: string, reason: string, options?: ErrorOptions): OffshootError =>
  badInput(
    `${where}: ${reason}.`,
    "Nothing was imported. The export is damaged or has been tampered with: get it again from its sender.",
    options,
  );

export function parseOrRefuse<Value>(schema: z.ZodType<Value>, value: unknown, where: string): Value {
  let result: z.ZodSafeParseResult<Value>;
  try {
    JSON.stringify(value); // JSON is parsed at any depth, but a very deep value cannot be stringified.
    result = schema.safeParse(value);
  } catch (cause) {
    throw refusal(where, "it is nested too deeply", { cause });
  }
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw refusal(where, clip(`${issue?.path.join(".") || "it"} is not valid (${issue?.message})`, 300));
}

/** What the manifest names by `id`. */
export function named<Value>(exportName: string, things: ReadonlyMap<string, Value>, id: string): Value {
  const thing = things.get(id);
  if (thing === undefined) throw refusal(exportName, `it names ${id}, which it does not hold`);
  return thing;
}

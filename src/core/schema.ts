import type { JSONSchema7 } from "@ai-sdk/provider";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "./errors.ts";
import { isObject } from "./text/json.ts";

/** A schema that can both check a value and describe itself as JSON Schema, as those of Zod 4.2 and later can. */
export type Schema<Output = unknown> = StandardSchemaV1<unknown, Output> & StandardJSONSchemaV1<unknown, Output>;

export type Infer<Given extends Schema> = StandardSchemaV1.InferOutput<Given>;

export function jsonSchemaOf(schema: Schema): JSONSchema7 {
  const { $schema: _, ...json } = schema["~standard"].jsonSchema.input({ target: "draft-07" });
  return json;
}

export type Checked<Output> = { readonly value: Output; readonly problems?: undefined } | { readonly problems: string };

/** The value as the schema gives it back, or what is wrong with it, as a list that a model can act on. */
export async function check<Output>(schema: Schema<Output>, value: unknown, whole: string): Promise<Checked<Output>> {
  let result: StandardSchemaV1.Result<Output>;
  try {
    result = await schema["~standard"].validate(value);
  } catch (error) {
    // A transform such as `new URL(text)` refuses a value by throwing.
    result = { issues: [{ message: messageOf(error) }] };
  }
  if (!result.issues) return { value: result.value };
  const lines = result.issues.slice(0, 10).map(({ path = [], message }) => {
    const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
    return `- ${keys.join(".") || whole}: ${message}`;
  });
  return { problems: lines.join("\n") };
}

/** Wraps a JSON Schema that another program will validate against. The wrapper accepts any object. */
export function uncheckedObject(json: Record<string, unknown>): Schema<Record<string, unknown>> {
  return {
    "~standard": {
      version: 1,
      vendor: "offshoot",
      validate: (value) => (isObject(value) ? { value } : { issues: [{ message: "expected an object" }] }),
      jsonSchema: { input: () => json, output: () => json },
    },
  };
}

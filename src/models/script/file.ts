import { readFile } from "node:fs/promises";
import { z } from "zod";
import { messageOf, OffshootError, orUndefined, systemCode } from "../../core/errors.ts";
import { parseYaml } from "../../core/text/yaml.ts";

/** YAML reads `text: 42` as a number, which nobody meant. */
const words = z.preprocess((value) => (typeof value === "number" ? String(value) : value), z.string());

/** A YAML alias can make a value that holds itself. */
const isJson = (value: unknown): boolean => orUndefined(() => JSON.stringify(value)) !== undefined;

const args = z.record(z.string(), z.unknown()).refine(isJson, "'args' holds itself, through an alias");

const pace = z.number().min(0).max(60_000).optional();

const replyFields = {
  text: words.optional(),
  reasoning: words.optional(),
  calls: z.array(z.strictObject({ tool: z.string().min(1), args: args.optional() })).optional(),
  /** Milliseconds between words. */
  pace,
  /** The same, for the words of a call's arguments. */
  argsPace: pace,
};

const orText = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (typeof value === "string" || typeof value === "number" ? { text: value } : value), schema);

const reply = orText(z.strictObject(replyFields));

// One shape for replies and rules, not a union, so that a mistyped key is reported as just that.
const item = orText(
  z
    .strictObject({ ...replyFields, when: words.optional(), replies: z.array(reply).optional() })
    .refine((each) => (each.when === undefined) === (each.replies === undefined), "'when' and 'replies' go together")
    .refine(
      (each) => each.when === undefined || (each.text ?? each.reasoning ?? each.calls) === undefined,
      "beside 'when', put 'text', 'reasoning' and 'calls' under 'replies'",
    ),
);

export type ScriptedReply = z.output<typeof reply>;

export interface Script {
  readonly rules: readonly { readonly when: string; readonly replies: readonly ScriptedReply[] }[];
  /** For the prompts that no rule matches, in order. */
  readonly replies: readonly ScriptedReply[];
}

export const scriptItems = z.array(item).min(1, "a script needs at least one reply");

export const scriptOf = (items: z.output<typeof scriptItems>): Script => ({
  rules: items.flatMap(({ when, replies = [], pace, argsPace }) =>
    when === undefined ? [] : [{ when, replies: replies.map((each) => ({ pace, argsPace, ...each })) }],
  ),
  replies: items.filter((each) => each.when === undefined),
});

export async function readScript(file: string): Promise<Script> {
  const bytes = await readFile(file).catch((cause: unknown) => {
    const problem = systemCode(cause) === "ENOENT" ? "does not exist" : `cannot be read: ${messageOf(cause)}`;
    const hint = "Name a YAML file of replies, as in script/replies.yaml.";
    throw new OffshootError("model_unavailable", `The script ${file} ${problem}.`, hint, { cause });
  });
  try {
    return scriptOf(parseYaml(bytes, file, scriptItems));
  } catch (cause) {
    if (!(cause instanceof OffshootError)) throw cause;
    throw new OffshootError("model_unavailable", cause.message, cause.hint, { cause });
  }
}

// Turns a tool of the AI SDK into one that the loop runs. The `ai` package is not needed for that.
import { asSchema, type FlexibleSchema } from "@ai-sdk/provider-utils";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { withStopGrace } from "../../core/async/abort.ts";
import type { Attachment } from "../../core/entries.ts";
import { badInput, messageOf } from "../../core/errors.ts";
import { repair, toPrompt } from "../../core/repair/repair.ts";
import { check, type Schema } from "../../core/schema.ts";
import { getPath } from "../../core/text/json.ts";
import { chat } from "../../models/protocols/chat.ts";
import type { CallContext, Tool, ToolContext, ToolOutput } from "../../tools/tool.ts";
import { checkArguments } from "./check.ts";
import { resultText } from "./content.ts";
import type { AiSdkTool } from "./types.ts";

interface CallOptions {
  readonly toolCallId: string;
  readonly messages: readonly unknown[];
  readonly context: unknown;
  readonly abortSignal?: AbortSignal;
}

interface OutputPart {
  readonly type: string;
  readonly text?: string;
  readonly filename?: string;
  readonly data?: string | { readonly data?: Uint8Array | string; readonly text?: string };
}

type ModelOutput =
  | { readonly type: "text" | "json" | "error-text" | "error-json"; readonly value: unknown }
  | { readonly type: "execution-denied"; readonly reason?: string }
  | { readonly type: "content"; readonly value: readonly OutputPart[] };

/** The tool as it is called. The public type leaves these open, so that any release of the AI SDK fits it. */
interface Callable {
  readonly description?: string;
  readonly inputSchema?: FlexibleSchema;
  readonly contextSchema?: FlexibleSchema;
  readonly needsApproval?: boolean | ((input: unknown, options: CallOptions) => boolean | PromiseLike<boolean>);
  execute?(input: unknown, options: CallOptions): unknown;
  toModelOutput?(call: { toolCallId: string; input: unknown; output: unknown }): ModelOutput | PromiseLike<ModelOutput>;
}

export async function convertAiSdkTool(name: string, given: AiSdkTool): Promise<Tool> {
  const tool = given as Callable;
  const { description = "", needsApproval } = tool;
  const schema = await schemaOf(`The inputSchema of '${name}'`, tool.inputSchema);
  checkArguments(name, schema);
  if (!tool.execute) return { name, description, schema, files: "none", question: (input) => JSON.stringify(input) };

  const contextSchema = tool.contextSchema && (await schemaOf(`The contextSchema of '${name}'`, tool.contextSchema));
  return {
    ...{ name, description, schema, files: "any", worksWithoutFiles: true },
    needsApproval: async (input, call) =>
      typeof needsApproval === "function"
        ? needsApproval(input, await optionsOf(call, contextSchema))
        : Boolean(needsApproval),
    handler: (input, context) => withStopGrace(context.signal, () => execute(tool, input, context, contextSchema)),
  };
}

async function execute(tool: Callable, input: unknown, context: ToolContext, schema?: Schema): Promise<ToolOutput> {
  const { signal, toolCallId } = context;
  const options = Object.assign(await optionsOf(context, schema), { abortSignal: signal });
  const output = await lastOf(await tool.execute?.(input, options));
  const forModel = (await tool.toModelOutput?.({ toolCallId, input, output })) ?? { type: "json", value: output };
  return { ...(await resultOf(forModel, context)), data: output, dataIsOutput: true };
}

async function schemaOf(what: string, given: FlexibleSchema | undefined): Promise<Schema> {
  try {
    const schema = asSchema(given);
    const json = { ...(await schema.jsonSchema) };
    async function validate(value: unknown): Promise<StandardSchemaV1.Result<unknown>> {
      const result = (await schema.validate?.(value)) ?? { success: true, value };
      if (result.success) return { value: result.value };
      const issues = getPath(result.error, "issues") ?? result.error.cause;
      return { issues: Array.isArray(issues) ? issues : [{ message: messageOf(result.error) }] };
    }
    const jsonSchema = { input: () => json, output: () => json };
    return { "~standard": { version: 1, vendor: "offshoot", validate, jsonSchema } };
  } catch (cause) {
    const hint = "Use a Zod schema of types that JSON has, or the AI SDK's jsonSchema().";
    throw badInput(`${what} has no JSON Schema: ${messageOf(cause)}.`, hint, { cause });
  }
}

async function optionsOf({ toolCallId, entries, runContext }: CallContext, schema: Schema | undefined) {
  const context = schema ? await check(schema, runContext, "runContext") : { value: runContext };
  if (context.problems !== undefined) throw new Error("The run's context does not fit the tool's contextSchema.");
  const replyAt = entries.findLastIndex(({ kind }) => kind === "assistant");
  let messages: CallOptions["messages"] | undefined;
  return {
    toolCallId,
    context: context.value,
    // Few tools read these, and making them takes time for each entry.
    get messages() {
      const rules = chat.rules("", undefined);
      const target = { ...rules, media: { ...rules.media, types: [] }, model: "", hasTools: true };
      messages ??= toPrompt(repair(entries.slice(0, replyAt), target), "", new Map());
      return messages;
    },
  };
}

/** A generator yields its progress, and its output last. */
async function lastOf(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (const value of returned as AsyncIterable<unknown>) last = value;
  return last;
}

async function resultOf(output: ModelOutput, { attach }: ToolContext): Promise<ToolOutput> {
  if (output.type === "execution-denied") return { text: output.reason ?? "The call was denied.", isError: true };
  if (output.type !== "content") {
    const { type, value = null } = output;
    return { text: typeof value === "string" ? value : resultText(value), isError: type.startsWith("error") };
  }
  const texts: string[] = [];
  const attachments: Attachment[] = [];
  for (const { type, text, data, filename = `file-${attachments.length + 1}` } of output.value) {
    const file = typeof data === "string" ? { data } : data;
    const bytes = typeof file?.data === "string" ? Buffer.from(file.data, "base64") : file?.data;
    if (bytes) attachments.push(await attach(filename, bytes));
    else texts.push(text ?? file?.text ?? `[A part of type ${type} is left out, since it came without its content.]`);
  }
  return { text: texts.join("\n\n"), ...(attachments.length > 0 && { attachments }) };
}

// Compiled against the published types, and never run. Each expected error fails the compilation if it goes away.
import { createAnthropic } from "@ai-sdk/anthropic";
import { bash, defineAgent, defineTool, type Entry, type ErrorCode, open } from "offshoot";
import { createClient } from "offshoot/client";
import { scriptedModel } from "offshoot/testing";
import { z } from "zod";

/** Unlike an assignment, this is not satisfied by `any`. */
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(proof: Same<Actual, Expected>): void };

const schema = z.object({ id: z.string(), count: z.number().default(1), size: z.string().transform(Number) });
const lookup = defineTool({
  name: "lookup",
  description: "",
  schema,
  handler(args, context) {
    typeOf(args).is<{ id: string; count: number; size: number }>(true);
    // @ts-expect-error: a session may have no files
    context.sandbox.path;
    return { toolResponse: [{ type: "text", text: args.id }], data: args };
  },
});
// @ts-expect-error: the schema has no such field
defineTool({ name: "a", description: "", schema, handler: ({ missing }) => missing });
// @ts-expect-error: a number is not a result
defineTool({ name: "a", description: "", schema, handler: () => 1 });
// @ts-expect-error: there is one kind of replay
defineTool({ name: "a", description: "", schema, replay: "always", handler: () => "" });

const seen: string[] = [];
const agent = defineAgent({
  name: "support",
  model: createAnthropic()("claude-sonnet-4-5"),
  tools: [lookup, bash],
  hooks: {
    onSessionStart: ({ sessionId }) => seen.push(sessionId),
    onPreToolUse: async ({ toolCall }) => (toolCall.name === "bash" ? { skip: true } : undefined),
    onPostToolUse: ({ toolCall }) => typeOf(toolCall.args).is<unknown>(true),
    onPostToolUseFailure: ({ error }) => ({ fallbackContent: error.message }),
  },
});
// @ts-expect-error: there is no such hook
defineAgent({ name: "a", hooks: { onStart() {} } });
// @ts-expect-error: skip is true or false
defineAgent({ name: "a", hooks: { onPreToolUse: () => ({ skip: "yes" }) } });
// @ts-expect-error: that is not a model
defineAgent({ name: "a", model: {} });
// @ts-expect-error: a call names its tool
scriptedModel([{ calls: [{ args: {} }] }]);

await using offshoot = await open({ agents: [agent], extensions: [] });
const session = await offshoot.createSession({ agent, model: scriptedModel(["Hello."]) });
// @ts-expect-error: a fork needs something to copy
await offshoot.createSession({ thread: { mode: "fork" } });
// @ts-expect-error: a rewind needs a place
await session.rewind({});

const result = await session.prompt("Count.", { output: z.object({ total: z.number() }) });
// @ts-expect-error: only a run that completed has an answer
result.output.total;
if (result.status === "completed") typeOf(result.output).is<{ total: number }>(true);
if (result.status === "waiting") typeOf(result.question).is<Entry>(true);
if (result.status === "failed") typeOf(result.error.code).is<ErrorCode>(true);
typeOf((await session.prompt("Hello.")).output).is<unknown>(true);
typeOf(await session.entries()).is<Entry[]>(true);
for (const entry of await session.entries()) {
  typeOf(entry.tool).is<string | undefined>(true);
  typeOf(entry.toolCalls?.map(({ name }) => name)).is<string[] | undefined>(true);
  if (entry.kind === "tool_result") typeOf(entry.tool).is<string>(true);
  if (entry.kind === "user") typeOf(entry.tool).is<undefined>(true);
}
for (const entry of (await createClient().sessions.entries(session.id)).entries) {
  typeOf(entry.usage?.input_tokens).is<number | undefined>(true);
  if (entry.kind === "assistant") typeOf(entry.usage.input_tokens).is<number>(true);
  if (entry.kind === "question") typeOf(entry.call_index).is<number>(true);
}

for await (const event of session.events()) {
  if (event.type === "text") typeOf(event.delta).is<string>(true);
  if (event.type === "entry") typeOf(event.entry).is<Entry>(true);
  // @ts-expect-error: not every event has a delta
  event.delta;
}

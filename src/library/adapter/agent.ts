// The caller's model call, tools and hooks, as an agent that the loop can advance.
import type { Agent } from "../../agents/agent.ts";
import type { HookContext, Hooks } from "../../agents/hooks.ts";
import { describeSkills, skillTool } from "../../agents/skills/tool.ts";
import { ensure } from "../../app/definitions/check.ts";
import { withStopGrace } from "../../core/async/abort.ts";
import type { AssistantBody, ReplyPart } from "../../core/entries.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { uncheckedObject } from "../../core/schema.ts";
import { wellFormed } from "../../core/text/text.ts";
import type { Tool } from "../../tools/tool.ts";
import { toUsage, wordsOf } from "./content.ts";
import { ownModel, type RunProgress } from "./progress.ts";
import { folderOfSkill } from "./sandbox.ts";
import type { AgentStateManager } from "./state.ts";
import type { ResultData, ThreadMirror } from "./thread.ts";
import type { AgentResponse, RunContext, SessionOptions, ToolDefinition, ToolResponse } from "./types.ts";

export interface AdapterRun<Message> {
  readonly options: SessionOptions<Message>;
  readonly context: RunContext;
  readonly state: AgentStateManager;
  readonly progress: RunProgress;
  readonly mirror: ThreadMirror<Message>;
  /** What the caller's code threw inside the loop, which stores only its words. */
  readonly thrown: unknown[];
}

export function agentFor<Message>(run: AdapterRun<Message>): Agent {
  const { options, context, state, mirror } = run;
  const own = Object.values(options.tools ?? {});
  const skills = (options.skills ?? []).map((skill) => ({ ...skill, folder: folderOfSkill(skill) }));
  // The caller writes the system prompt, so the skills are listed where they are loaded.
  const loaders = skills.length > 0 ? [{ ...skillTool(skills), description: describeSkills(skills) }] : [];
  const offered = [...own, ...loaders].map(({ name, description, schema }) => ({ name, description, schema }));
  return {
    name: options.agentName,
    ...{ description: "", prompt: "", approve: [], subagents: [], mcp: {}, skills: [], findsSkills: false },
    tools: [...own.map((tool) => convertTool(run, tool)), ...loaders],
    oneCallAtATime: options.processToolsInParallel === false,
    hooks: convertHooks(run),
    reply: (_, signal) =>
      withStopGrace(signal, () =>
        guarded(run, async () => {
          await mirror.catchUp();
          if (state.isWaiting()) return { kind: "end", status: "stopped" } as const;
          const response = await options.runAgent(context, { signal, tools: offered });
          return replyOf(mirror, response, offered.length > 0);
        }),
      ),
  };
}

/** Whatever the caller's code throws fails the run, even an error that the loop would take for one of its own store's. */
async function guarded<Message, Result>({ thrown }: AdapterRun<Message>, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    thrown.push(cause);
    const hint = "Fix what threw, then run the session again.";
    throw new OffshootError("model_failed", messageOf(cause), hint, { cause });
  }
}

function replyOf<Message>(mirror: ThreadMirror<Message>, response: AgentResponse<Message>, hasTools: boolean) {
  ensure(
    Array.isArray(response?.rawToolCalls) && response.rawToolCalls.every((call) => typeof call?.name === "string"),
    "runAgent did not return a message and its tool calls.",
    "Return { message, rawToolCalls: [{ id, name, args }] }, with an empty array if there are none.",
  );
  // With no tools at all, telling the model so would only make it try again.
  const calls = (hasTools ? response.rawToolCalls : []).map(
    ({ id, name, args }): ReplyPart => ({
      type: "tool_call",
      id: id || newId(),
      name,
      input: JSON.stringify(args ?? {}),
    }),
  );
  const id = newId();
  const body: AssistantBody = {
    kind: "assistant",
    model: ownModel,
    parts: [{ type: "text", text: wellFormed(wordsOf(response.message)) }, ...calls],
    finish: "stop",
    usage: toUsage(response.usage),
    metadata: mirror.keepMessage(id, response.message),
  };
  return { ...body, id };
}

function convertTool<Message>({ context, state, progress, mirror }: AdapterRun<Message>, tool: ToolDefinition): Tool {
  const { name, description, schema, replay } = tool;
  return {
    ...{ name, description, replay, files: "none" },
    // We send no request, so the schema need not describe itself.
    schema: {
      "~standard": { ...uncheckedObject({})["~standard"], validate: (value) => schema["~standard"].validate(value) },
    },
    async handler(args, { signal, toolCallId, idempotencyKey }) {
      const sandboxId = progress.done.sandbox?.id;
      const returned = await withStopGrace(signal, () =>
        tool.handler(args, { ...context, signal, toolCallId, toolName: name, idempotencyKey, sandboxId }),
      );
      const response: ToolResponse =
        typeof returned === "object" && returned && "toolResponse" in returned ? returned : { toolResponse: returned };
      const { toolResponse, data, usage, resultAppended } = response;
      const content = Array.isArray(toolResponse) ? toolResponse : undefined;
      const kept: ResultData = { data, content, resultAppended, waits: state.isWaiting() || undefined };
      mirror.results.set(idempotencyKey, kept);
      // The call has had its effect by now, so what a JavaScript caller returns is converted as well as it can be, and not refused.
      const isContent = content || typeof toolResponse === "string";
      const text = isContent ? wordsOf(toolResponse) : (JSON.stringify(toolResponse) ?? "");
      return { text, data: kept, usage: usage && toUsage(usage) };
    },
  };
}

/** `threadOps` catches up at each of these points, so tools and hooks find the thread as the journal has it. */
function convertHooks<Message>(run: AdapterRun<Message>): Hooks {
  const { hooks = {} } = run.options;
  const adopt =
    <Event extends HookContext, Answer>(hook: ((event: Event) => Answer) | undefined) =>
    (event: Event) =>
      guarded(run, async (): Promise<Awaited<Answer> | undefined> => {
        await run.mirror.catchUp();
        return await hook?.({ ...event, ...run.context });
      });
  const afterTool = adopt(hooks.onPostToolUse);
  return {
    onSessionStart: adopt(hooks.onSessionStart),
    onTurnComplete: adopt(hooks.onTurnComplete),
    onPreToolUse: adopt(hooks.onPreToolUse),
    onPostToolUseFailure: adopt(hooks.onPostToolUseFailure),
    onPostToolUse: ({ result, ...event }) =>
      afterTool({ ...event, result: { ...result, data: (result.data as ResultData | undefined)?.data } }),
  };
}

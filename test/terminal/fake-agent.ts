// Plays an agent's part for a real recorder, store and folder: the test says when each hook runs and each row is written.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { hookedAgents } from "../../src/drivers/hooks/agents.ts";
import { hookEventOf } from "../../src/drivers/hooks/events.ts";
import { RecorderSupervisor } from "../../src/drivers/terminal/supervisor.ts";
import { folderOf } from "../../src/sessions/files/folder.ts";
import { showSession } from "../../src/sessions/history/read.ts";
import { createRecordedSession, newRecording } from "../../src/sessions/terminal/start.ts";
import { putRecording } from "../../src/store/conversation/recordings.ts";
import { until, writeFiles } from "../support/world.ts";
import { linesOf } from "./support.ts";

/** Each gives the rows for one thing that is said. A call is `{ id, name, args }`. */
const rowMakers = {
  claude() {
    let last = null;
    const row = (type, message) => {
      const [parentUuid, uuid] = [last, randomUUID()];
      last = uuid;
      return { type, uuid, parentUuid, message: { role: type, ...message } };
    };
    const reply = (content, stop_reason) => [row("assistant", { id: randomUUID(), model: "m", content, stop_reason })];
    const toolUse = ({ id, name = "Bash", args = {} }) => ({ type: "tool_use", id, name, input: args });
    return {
      prompt: (content) => [row("user", { content })],
      calls: (...calls) => reply(calls.map(toolUse), "tool_use"),
      result: (id, content = "ok") => [row("user", { content: [{ type: "tool_result", tool_use_id: id, content }] })],
      reply: (text) => reply([{ type: "text", text }], "end_turn"),
      added: (content) => [{ ...row("user", { content }), isMeta: true }],
      unknown: (kind) => [row(kind, {})],
    };
  },
  codex() {
    const item = (payload) => ({ type: "response_item", payload });
    const message = (role, type, text) => item({ type: "message", role, content: [{ type, text }] });
    const usage = { type: "token_usage_record", payload: { usage: {} } };
    const functionCall = ({ id, name = "exec_command", args = {} }) =>
      item({ type: "function_call", call_id: id, name, arguments: JSON.stringify(args) });
    return {
      prompt: (text) => [message("user", "input_text", text)],
      calls: (...calls) => [...calls.map(functionCall), usage],
      result: (id, output = "ok") => [item({ type: "function_call_output", call_id: id, output })],
      reply: (text) => [message("assistant", "output_text", text), usage],
      unknown: (kind) => [item({ type: kind })],
    };
  },
};

/** With `transcript: false` the hooks name no transcript. The other options are those of a new session. */
export async function startFakeAgent(world, name, { transcript = true, ...options } = {}) {
  const runtime = await openRuntime({ env: world.env, cwd: world.repo, notify() {} });
  const session = await createRecordedSession(runtime, hookedAgents[name], { name: "s", ...options });
  const [folder, conversationId] = [await folderOf(runtime, session), randomUUID()];
  const path = join(world.root, `${conversationId}.jsonl`);
  const recording = newRecording({ session, state: { seq: 0 } }, { agent: name, cwd: folder, open: {} });
  await putRecording(runtime.store.db, session.id, recording);
  let supervisor = new RecorderSupervisor(runtime, session.id);

  const head = { session_id: conversationId, transcript_path: transcript ? path : null, cwd: folder };
  const hook = (hook_event_name, fields = {}) =>
    supervisor.onHook(
      hookEventOf({ pid: process.pid, sentAt: Date.now(), input: { ...head, hook_event_name, ...fields } }),
    );
  const append = (rows) => {
    const timestamp = new Date().toISOString();
    appendFileSync(path, rows.map((row) => `${JSON.stringify({ timestamp, ...row })}\n`).join(""));
  };
  const writers = Object.entries(rowMakers[name]()).map(([kind, make]) => [kind, (...args) => append(make(...args))]);
  if (name === "codex" && transcript) append([{ type: "session_meta", payload: { id: conversationId, cwd: folder } }]);
  const entries = async () => (await showSession(runtime, session)).entries;

  const agent = {
    ...{ runtime, session, folder, path, conversationId, hook, entries },
    /** Writes rows to the transcript. */
    rows: Object.fromEntries(writers),
    lines: async () => linesOf(await entries()),
    untilEntries: (count) => until(async () => (await entries()).length >= count, `${count} entries`),
    prompts: () => [...supervisor.prompts],
    notices: () => [...supervisor.notices].join("\n"),

    startCall: (id, more = {}) =>
      hook("PreToolUse", { tool_use_id: id, tool_name: name === "claude" ? "Bash" : "exec_command", ...more }),
    endCall: (id, more = {}) =>
      name === "claude"
        ? hook("PostToolBatch", { tool_calls: [{ tool_use_id: id }], ...more })
        : hook("PostToolUse", { tool_use_id: id, ...more }),

    /** A call's hooks, between which it writes these files. */
    async runCall(id, files, more = {}) {
      await agent.startCall(id, more);
      writeFiles(folder, files);
      await agent.endCall(id, more);
    },

    // These three give a step's hooks and its rows, in the order in which they come when nothing lags.
    async prompt(prompt) {
      await hook("UserPromptSubmit", { prompt });
      agent.rows.prompt(prompt);
    },
    async call(id, files, { args, output } = {}) {
      agent.rows.calls({ id, args });
      await agent.runCall(id, files, { tool_input: args });
      agent.rows.result(id, output);
    },
    reply(text) {
      agent.rows.reply(text);
      return hook("Stop", { last_assistant_message: text });
    },

    /** Another recorder takes over, knowing only what the store has. `meanwhile` runs while there is none. */
    async replaceRecorder(meanwhile = () => {}) {
      await supervisor[Symbol.asyncDispose]();
      meanwhile();
      supervisor = new RecorderSupervisor(runtime, session.id);
    },

    /** The agent is gone. Gives the session's lines. */
    async exit({ wasKilled = false } = {}) {
      await supervisor.finish({ wasKilled });
      return agent.lines();
    },

    async [Symbol.asyncDispose]() {
      await supervisor[Symbol.asyncDispose]();
      await runtime[Symbol.asyncDispose]();
    },
  };
  return agent;
}

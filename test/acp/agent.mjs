// A small outside agent, made with the SDK. Each prompt plays the next turn of `$HOME/turns.json`, and all that it is
// sent goes to `$HOME/heard.jsonl`. Its arguments name what it can do: `resume`, `load`, `images`.
// With `as-gemini` or `as-opencode` it introduces itself as those do.
import { exec } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve as absolute, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";

const can = (what) => process.argv.includes(what);
const file = (name) => join(process.env.HOME, name);
const hear = (method, params) => appendFileSync(file("heard.jsonl"), `${JSON.stringify({ method, ...params })}\n`);
const modes = { currentModeId: "bold", availableModes: ["bold", "careful"].map((id) => ({ id, name: id })) };
const models = ["small", "large"].map((value) => ({ value, name: value }));
const configOptions = [{ id: "model", name: "Model", type: "select", currentValue: "small", options: models }];
const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
const availableModels = [
  { modelId: "auto", name: "Auto" },
  { modelId: "gemini-pro-customtools", name: "gemini-pro" },
];
const offers = can("as-gemini")
  ? { modes, models: { availableModels, currentModelId: "auto" } }
  : { modes, configOptions };
const name = can("as-gemini") ? "gemini-cli" : can("as-opencode") ? "OpenCode" : "test";
let cancel = () => {};

// As `opencode export ID`. A message that has no time of its own was made just now.
if (can("export")) {
  const sessionId = process.argv.at(-1);
  hear("export", { sessionId });
  const { own, [sessionId]: given = own } = JSON.parse(readFileSync(file("export.json"), "utf8"));
  const messages = given.map(({ parts, ...info }) => ({ info: { time: { created: Date.now() }, ...info }, parts }));
  console.log(JSON.stringify({ messages }));
  process.exit();
}

async function playTurn({ params: { sessionId }, client }) {
  const [steps = [{ say: "The test queued no turn." }], ...later] = JSON.parse(
    readFileSync(file("turns.json"), "utf8"),
  );
  writeFileSync(file("turns.json"), JSON.stringify(later));
  const update = (sessionUpdate, fields) =>
    client.notify("session/update", { sessionId, update: { sessionUpdate, ...fields } });

  /** With `edits`, it calls the command an edit of those files. */
  async function run({ run: command, edits, asks, diesAt }) {
    const kind = edits
      ? { kind: "edit", locations: edits.map((path) => ({ path: absolute(path) })) }
      : { kind: "execute" };
    const call = { toolCallId: randomUUID(), name: "shell", ...kind, title: command, rawInput: { command } };
    const finish = (status, rawOutput) =>
      update("tool_call_update", { toolCallId: call.toolCallId, status, rawOutput });
    await update("tool_call", { ...call, status: asks ? "pending" : "in_progress" });
    if (diesAt) void actions.until({ until: diesAt }).then(() => process.exit(9));
    if (asks) {
      const { outcome } = await client.request("session/request_permission", { sessionId, toolCall: call, options });
      hear("answer", outcome);
      if (outcome.optionId !== "allow_once") return finish("failed", "Not allowed.");
    }
    const [error, printed] = await new Promise((resolve) => exec(command, (...given) => resolve(given)));
    await finish(error ? "failed" : "completed", printed);
  }

  const actions = {
    run,
    /** Asks about a call exactly as it is given, and runs `sh` if that is allowed. */
    async propose({ propose, sh = "true" }) {
      const toolCall = { toolCallId: randomUUID(), status: "pending", ...propose };
      await update("tool_call", toolCall);
      const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
      hear("answer", outcome);
      const isAllowed = outcome.optionId === "allow_once";
      if (isAllowed) await actions.sh({ sh });
      await update("tool_call_update", {
        toolCallId: toolCall.toolCallId,
        status: isAllowed ? "completed" : "failed",
        content: [],
      });
    },
    say: ({ say }) => update("agent_message_chunk", { content: { type: "text", text: say } }),
    update: ({ update: { sessionUpdate, ...fields } }) => update(sessionUpdate, fields),
    async until({ until }) {
      while (!existsSync(file(until))) await sleep(10);
    },
    sh: ({ sh }) => new Promise((resolve) => exec(sh, resolve)),
    exit: ({ exit }) => process.stderr.write("out of cheese\n", () => process.exit(exit)) && new Promise(() => {}),
    fail: ({ fail }) => Promise.reject(fail === "auth" ? RequestError.authRequired() : new RequestError(-32603, fail)),
  };
  const cancelled = new Promise((resolve) => {
    cancel = () => resolve("cancelled");
  });
  for (const step of steps) {
    if (step.end) return { stopReason: "end_turn", ...step.end };
    const doing = actions[Object.keys(step)[0]](step);
    if ((await Promise.race([cancelled, doing])) === "cancelled") return { stopReason: "cancelled" };
  }
  // A turn that is meant to end with no answer has an `end`.
  if (steps.some((step) => step.run || step.propose) && !steps.at(-1).say) await actions.say({ say: "Done." });
  return { stopReason: "end_turn" };
}

async function takeUp({ method, params: { sessionId }, client }) {
  if (!existsSync(file(`session-${sessionId}`))) throw RequestError.sessionNotFound(sessionId);
  const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "Played back." } };
  if (method === "session/load") await client.notify("session/update", { sessionId, update });
  return offers;
}

const handlers = {
  initialize: () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name, version: "1" },
    agentCapabilities: {
      loadSession: can("load"),
      sessionCapabilities: can("resume") ? { resume: {} } : {},
      promptCapabilities: { image: can("images") },
    },
  }),
  "session/new"() {
    const sessionId = randomUUID();
    writeFileSync(file(`session-${sessionId}`), "");
    return { sessionId, ...offers };
  },
  "session/load": takeUp,
  "session/resume": takeUp,
  "session/set_mode": () => ({}),
  "session/set_config_option": () => ({ configOptions }),
  "session/prompt": playTurn,
};

const app = agent({ name: "test" }).onNotification("session/cancel", ({ method }) => {
  hear(method);
  if (!can("deaf")) cancel();
});
app.onRequest(
  "session/set_model",
  (params) => params,
  ({ params }) => hear("session/set_model", params) ?? {},
);
for (const [method, handle] of Object.entries(handlers)) {
  app.onRequest(method, (request) => {
    hear(method, request.params);
    return handle(request);
  });
}
await app.connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin))).closed;
if (!can("deaf")) process.exit();

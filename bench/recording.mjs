// What recording adds to a call of Claude Code: the real program makes shell calls for a mock model, with and without it.
// Usage: node bench/recording.mjs [CALLS] [ROUNDS]   (30 and 7)
import assert from "node:assert";
import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createProject } from "./project.mjs";
import { median, ms, printTable, verdict } from "./report.mjs";

const [callCount = 30, rounds = 7] = process.argv.slice(2).map(Number);
const [fileCount, limitMs] = [100, 100];
const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const PATH = [process.env.OFFSHOOT_TEST_AGENTS, process.env.PATH].filter(Boolean).join(delimiter);

/** When each request of the current run came. The time between two is that of one call, with its hooks. */
let requestTimes = [];

const server = createServer(async (request, response) => {
  if (!/\/messages(\?|$)/.test(request.url)) return response.writeHead(404).end();
  const { model, tools = [] } = await json(request);
  const isWork = tools.some(({ name }) => name === "Bash");
  const step = isWork ? requestTimes.push(performance.now()) : Infinity;
  const input = JSON.stringify({ command: `echo ${step} >> steps.txt` });
  const [block, delta, stop_reason] =
    step <= callCount
      ? [
          { type: "tool_use", id: `call_${step}`, name: "Bash", input: {} },
          { type: "input_json_delta", partial_json: input },
          "tool_use",
        ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: "Done." }, "end_turn"];
  const usage = { input_tokens: 1000, output_tokens: 10 };
  const events = [
    { type: "message_start", message: { id: `msg_${step}`, role: "assistant", model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
});

/** The program and the arguments that come before Claude Code's own. */
const ways = {
  "`claude`": ["claude"],
  "`offshoot claude`": [process.execPath, main, "claude", "--name", "s", "--"],
  "`offshoot claude --here`": [process.execPath, main, "claude", "--name", "s", "--here", "--"],
};

/** One run in a new repository and home. Gives the mean time of a call, and the time before and after all the calls. */
async function measure([program, ...args]) {
  const { root, cwd, home, commitFiles, offshoot, remove } = createProject();
  try {
    commitFiles(fileCount);
    mkdirSync(join(root, "user"));
    const env = {
      ...{ PATH, HOME: join(root, "user"), OFFSHOOT_HOME: home, SHELL: "/bin/bash" },
      ...{ ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`, ANTHROPIC_API_KEY: "mock-key" },
      ...{ CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_TELEMETRY: "1", DISABLE_AUTOUPDATER: "1" },
    };
    const claudeArgs = ["-p", "Count", "--permission-mode", "default", "--allowedTools", "Bash"];
    requestTimes = [];
    const start = performance.now();
    const running = promisify(execFile)(program, [...args, ...claudeArgs], { cwd, env });
    running.child.stdin.end();
    await running;
    const [total, calls] = [performance.now() - start, requestTimes.at(-1) - requestTimes[0]];

    const isRecorded = program !== "claude";
    const folder = isRecorded ? offshoot("path", "s").trim() : cwd;
    assert.equal(readFileSync(join(folder, "steps.txt"), "utf8").trim().split("\n").length, callCount);
    const entries = isRecorded ? JSON.parse(offshoot("--json", "show", "s")).entries : [];
    const exact = entries.filter(({ changed, approximate }) => changed?.includes("steps.txt") && !approximate);
    assert.equal(exact.length, isRecorded ? callCount : 0);
    return { call: calls / callCount, rest: total - calls };
  } finally {
    remove();
  }
}

const version = spawnSync("claude", ["--version"], { env: { PATH }, encoding: "utf8" });
if (version.error) {
  console.log("Skipping recording.mjs, which needs claude on PATH or in OFFSHOOT_TEST_AGENTS. See .ci/agents.sh.");
  process.exit(0);
}

await once(server.listen(0, "127.0.0.1"), "listening");
const samples = Object.keys(ways).map(() => []);
// The ways take turns, so that a change in the machine's load falls on all of them.
for (let round = 0; round < rounds; round++)
  for (const [index, way] of Object.values(ways).entries()) samples[index].push(await measure(way));
server.close();

const medianOf = (runs, field) => median(runs.map((run) => run[field]));
console.log(
  `${version.stdout.trim()}: ${callCount} calls in a repository of ${fileCount} files, median of ${rounds} runs\n`,
);
printTable(
  ["Run as", "A call", "Range", "Added", "Start and exit", "Target"],
  Object.keys(ways).map((name, index) => {
    const runs = samples[index];
    const calls = runs.map(({ call }) => call);
    const added = median(calls) - medianOf(samples[0], "call");
    return [
      ...[name, ms(median(calls)), `${ms(Math.min(...calls))} to ${ms(Math.max(...calls))}`],
      ...[index > 0 ? ms(added) : "", ms(medianOf(runs, "rest"))],
      index > 0 ? verdict(added, limitMs, ms(limitMs)) : "",
    ];
  }),
);

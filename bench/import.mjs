// The time and the peak memory of `offshoot import`, for a made-up transcript in each format.
// Usage: node bench/import.mjs [MEGABYTES] [BYTES_PER_RESULT] [PROGRAM...]   (200, 8000, and all of them)
import { execFileSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bytes, ms, printTable, scratchFolder, verdict } from "./report.mjs";

const [megabytes = "200", resultBytes = "8000", ...chosen] = process.argv.slice(2);
const { path: root, remove } = scratchFolder();
const [cwd, peakFile] = [join(root, "repository"), join(root, "peak.json")];
const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

let seed = 1;
/** Of 50,000 words, with a few common and most rare, as in real text. Indexing them is most of the time. */
function words(length) {
  let text = "";
  while (text.length < length) {
    seed = (seed * 48271) % 2147483647;
    const rank = Math.floor(50000 ** (seed / 2147483647));
    text += (rank * 7919).toString(36) + (seed % 9 ? " " : "\n");
  }
  return text;
}

const lines = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const text = (said) => ({ type: "text", text: said });
const input = { path: "a" };

/** Each turn is a prompt, a call, its result and a reply. */
const formats = {
  pi: {
    start: lines({ type: "session", version: 3, id: "s" }),
    turn: (n, [prompt, result, reply]) =>
      lines(
        ...[
          { role: "user", content: prompt },
          { role: "assistant", content: [{ type: "toolCall", id: `c${n}`, name: "read", arguments: input }] },
          { role: "toolResult", toolCallId: `c${n}`, content: [text(result)] },
          { role: "assistant", content: [text(reply)] },
        ].map((message, at) => ({ type: "message", ...chained("id", "parentId", n * 4 + at), message })),
      ),
  },
  claude: {
    turn: (n, [prompt, result, reply]) =>
      lines(
        ...[
          ["user", prompt],
          ["assistant", [{ type: "tool_use", id: `c${n}`, name: "Read", input }]],
          ["user", [{ type: "tool_result", tool_use_id: `c${n}`, content: result }]],
          ["assistant", [text(reply)]],
        ].map(([type, content], at) => ({
          ...{ type, sessionId: "s", ...chained("uuid", "parentUuid", n * 4 + at) },
          message: { id: `m${n}-${at}`, content },
        })),
      ),
  },
  codex: {
    start: lines({ type: "session_meta", payload: { id: "s" } }),
    turn: (n, [prompt, output, reply]) =>
      lines(
        ...[
          { type: "message", role: "user", content: [text(prompt)] },
          { type: "function_call", call_id: `c${n}`, name: "read", arguments: JSON.stringify(input) },
          { type: "function_call_output", call_id: `c${n}`, output },
          { type: "message", role: "assistant", content: [text(reply)] },
        ].map((payload) => ({ type: "response_item", payload })),
      ),
  },
  opencode: {
    start: '{"info":{"id":"s"},"messages":[',
    turn: (n, [prompt, output, reply]) =>
      [
        ["user", text(prompt)],
        ["assistant", { type: "tool", tool: "read", callID: `c${n}`, state: { status: "completed", input, output } }],
        ["assistant", text(reply)],
      ]
        .map(([role, part], at) => (n + at > 0 ? "," : "") + JSON.stringify({ info: { role }, parts: [part] }))
        .join(""),
    end: "]}",
  },
};

function chained(idKey, parentKey, number) {
  const id = (of) => String(of).padStart(36, "0");
  return { [idKey]: id(number), [parentKey]: number > 0 ? id(number - 1) : null };
}

/** Gives the number of entries. */
function write(file, { start = "", turn, end = "" }) {
  const descriptor = openSync(file, "w");
  let [size, turns] = [writeSync(descriptor, start), 0];
  while (size < Number(megabytes) * 1e6)
    size += writeSync(descriptor, turn(turns++, [words(100), words(Number(resultBytes)), words(400)]));
  writeSync(descriptor, end);
  closeSync(descriptor);
  return turns * 4;
}

mkdirSync(cwd);
const identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost"];
for (const args of [["init"], [...identity, "commit", "--allow-empty", "-m", "First"]])
  execFileSync("git", args, { cwd, stdio: "pipe" });
const report = `import { writeFileSync } from "node:fs";
  process.on("exit", () => writeFileSync(${JSON.stringify(peakFile)}, JSON.stringify(process.resourceUsage())));`;

const rows = [];
for (const name of chosen.length > 0 ? chosen : Object.keys(formats)) {
  const [file, home] = [join(root, name), join(root, "home")];
  const entries = write(file, formats[name]);
  const args = ["--import", `data:text/javascript,${encodeURIComponent(report)}`, main, "import", file, "--name", name];
  const start = performance.now();
  execFileSync(process.execPath, args, { cwd, env: { PATH: process.env.PATH, OFFSHOOT_HOME: home }, stdio: "pipe" });
  const elapsed = performance.now() - start;
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(readFileSync(peakFile, "utf8"));
  rows.push([
    ...[name, bytes(statSync(file).size), entries.toLocaleString("en")],
    ...[ms(elapsed), ms((userCPUTime + systemCPUTime) / 1000)],
    ...[bytes(maxRSS * 1024), verdict(maxRSS * 1024, 500e6, "500 MB")],
  ]);
  for (const path of [file, home]) rmSync(path, { recursive: true });
}
printTable(["Format", "File", "Entries", "Time", "CPU", "Peak memory", "Target"], rows);
remove();

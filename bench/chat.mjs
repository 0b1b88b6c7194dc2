// How soon the chat is ready to type: from starting it on a pseudo-terminal until a key shows in its editor.
// Usage: node bench/chat.mjs [ROUNDS]   (11)
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { createProject } from "./project.mjs";
import { median, ms, printTable, verdict } from "./report.mjs";

const [rounds = 11] = process.argv.slice(2).map(Number);
const limitMs = 500;
const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** Milliseconds from the start until a key that is typed at the first frame shows, and until the session is open. */
async function start({ cwd, env }, args) {
  // No model is called, but a real one's name makes the chat load what it does for a user.
  const model = { OFFSHOOT_MODEL: "anthropic/claude-sonnet-5-5", ANTHROPIC_API_KEY: "unused" };
  const terminal = { TERM: "xterm-256color", SHELL: "/bin/sh", NO_COLOR: "", NODE: process.execPath, MAIN: main };
  const startedAt = performance.now();
  const child = spawn("script", ["--quiet", "--return", "--command", `exec "$NODE" "$MAIN" ${args}`, "/dev/null"], {
    cwd,
    env: { ...env, ...model, ...terminal },
  });
  const closed = once(child, "close");
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
  });
  async function shown(text) {
    while (!output.includes(text)) {
      const more = await Promise.race([once(child.stdout, "data"), closed.then(() => undefined)]);
      if (!more) throw new Error(`The chat ended before it showed '${text}':\n${output}`);
    }
    return performance.now() - startedAt;
  }
  await shown("Type a message");
  child.stdin.write("§");
  const [typed, open] = await Promise.all([shown("§"), shown("◆")]);
  child.stdin.write("\x15\x04");
  await closed;
  return { typed, open };
}

async function row(title, project, args = "") {
  const samples = [];
  for (let round = 0; round < rounds; round++) samples.push(await start(project, args));
  const [typed, open] = ["typed", "open"].map((key) => median(samples.map((sample) => sample[key])));
  return [title, ms(typed), ms(open), verdict(typed, limitMs, `${limitMs} ms`)];
}

if (!spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux")) {
  console.log("Skipping chat.mjs, which needs script, from util-linux.");
  process.exit();
}
const rows = [];
for (const files of [1000, 100_000]) {
  const project = createProject();
  try {
    project.commitFiles(files);
    const size = `${files.toLocaleString("en")} files`;
    rows.push(await row(`A new session, ${size}`, project));
    if (files > 1000) continue;
    project.offshoot("run", "--name", "earlier", "Say when you are done.");
    rows.push(await row(`An earlier one, ${size}`, project, "--session earlier --model anthropic/claude-sonnet-5-5"));
  } finally {
    project.remove();
  }
}
printTable(["The chat", "Ready to type", "Session open", "Target"], rows);

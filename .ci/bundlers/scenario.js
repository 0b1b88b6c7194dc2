// Uses each part of the library that a bundler can break: native code, threads, and files that are found at run time.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { bash, defineAgent, open, read } from "offshoot";
import { scriptedModel } from "offshoot/testing";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
// That many files are stored on a thread.
const command = `mkdir many && for n in $(seq 600); do echo $n >many/$n; done; echo ${pixel} | base64 -d >pixel.png`;

export async function scenario() {
  const scratch = mkdtempSync(`${tmpdir()}/bundled-`);
  const repo = `${scratch}/repo`;
  const git = (...args) => execFileSync("git", ["-c", "user.name=CI", "-c", "user.email=ci@example.com", ...args]);
  git("init", "--quiet", repo);
  writeFileSync(`${repo}/.gitignore`, "many\n");
  git("-C", repo, "add", ".");
  git("-C", repo, "commit", "--quiet", "--message", "Start");
  const extension = `${scratch}/extension.ts`;
  writeFileSync(
    extension,
    'export default (api: any) => api.on("input", () => ({ action: "transform", text: "Rewritten" }));',
  );

  const model = scriptedModel([
    { calls: [{ tool: "bash", args: { command } }] },
    { calls: [{ tool: "read", args: { path: "pixel.png" } }] },
    "Done.",
  ]);
  const agents = [defineAgent({ name: "builder", model, tools: [bash, read] })];
  const offshoot = await open({ home: `${scratch}/home`, agents, extensions: [extension] });
  try {
    const session = await offshoot.createSession({ agent: "builder", repo });
    assert.equal((await session.prompt("Build")).text, "Done.");
    const entries = await session.entries();
    assert.equal(entries.find(({ kind }) => kind === "user").text, "Rewritten");
    const [made, seen] = entries.filter(({ kind }) => kind === "tool_result");
    assert.deepEqual([made.status, seen.status, seen.attachments.length], ["ok", "ok", 1]);
    const fork = await session.fork({ at: made.seq });
    assert.equal(readFileSync(`${await fork.path()}/many/600`, "utf8"), "600\n");
    return "It works.";
  } finally {
    await offshoot.close();
  }
}

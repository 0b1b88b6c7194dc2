// A coding agent is forked two ways, each with the conversation and the files, and the fork that passes is merged.
import { execSync } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bash, defineAgent, edit, open, read, write } from "offshoot";
import { scriptedModel } from "offshoot/testing";

const repo = mkdtempSync(join(tmpdir(), "offshoot-example-"));
writeFileSync(join(repo, "max.mjs"), "export const max = (list) => list[0];\n");
execSync("git init -q && git config user.name Example && git config user.email example@localhost", { cwd: repo });
execSync("git add . && git commit -qm Start", { cwd: repo });

const writes = (when: string, path: string, content: string) => ({
  when,
  replies: [{ calls: [{ tool: "write", args: { path, content } }] }, `I wrote ${path}.`],
});
const coder = defineAgent({
  name: "coder",
  model:
    process.env.OFFSHOOT_MODEL ||
    scriptedModel([
      writes(
        "check.mjs",
        "check.mjs",
        'import { max } from "./max.mjs";\nprocess.exit(max([9, 10]) === 10 ? 0 : 1);\n',
      ),
      writes("sorting", "max.mjs", "export const max = (list) => list.toSorted().at(-1);\n"),
      writes("Math.max", "max.mjs", "export const max = (list) => Math.max(...list);\n"),
    ]),
  prompt: "You make small changes to a JavaScript project.",
  tools: [read, write, edit, bash],
});

await using offshoot = await open({ agents: [coder] });
const session = await offshoot.createSession({ agent: coder, repo });
await session.prompt("Write check.mjs, a script that fails until max.mjs is right. Change nothing else.");

// Both forks have check.mjs, although it was never committed.
const attempts = await Promise.all(
  ["sorting", "Math.max"].map(async (way) => {
    const fork = await session.fork();
    await fork.prompt(`Fix max.mjs with ${way}.`);
    const { exitCode } = await fork.exec("node check.mjs");
    return { way, fork, passes: exitCode === 0 };
  }),
);
for (const { way, passes } of attempts) console.log(`With ${way}, the check ${passes ? "passes" : "fails"}.`);

await attempts.find(({ passes }) => passes)?.fork.merge();
console.log(readFileSync(join(repo, "max.mjs"), "utf8").trim());

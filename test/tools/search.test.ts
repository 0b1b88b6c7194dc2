import fs from "node:fs";
import { expect, test } from "vitest";
import { maxGlobPaths } from "../../src/tools/glob.ts";
import { maxGrepMatches } from "../../src/tools/grep.ts";
import { toolBench } from "./bench.ts";

function project() {
  const names = `.hidden/a.ts a.ts src/b.ts src/[id]/c.md debug.log kept.log node_modules/x/d.ts .venv/e.py
    nested/f.ts nested/deep/g.ts nested/built/h.ts`.split(/\s+/);
  const bench = toolBench({
    ...Object.fromEntries(names.map((name) => [name, "needle\n"])),
    ".gitignore": "node_modules\n*.log\n",
    ".venv/.gitignore": "*\n",
    "nested/.gitignore": "built\n",
    "binary.bin": "needle\0",
  });
  bench.sh(`git init -q nested; git add -f kept.log; mkfifo fifo
    mkdir ../outside; echo needle >../outside/s.ts; ln -s ../outside out; ln -s ../outside/s.ts link`);
  return bench;
}

test("grep honours ignore rules, enters nested repositories and follows no symlink", async () => {
  const { ok, sh } = project();
  const found = async (args) =>
    (await ok("grep", { pattern: "needle", ...args })).replaceAll(":1:needle", "").split("\n");
  expect(await found({})).toEqual(
    ".hidden/a.ts a.ts kept.log nested/deep/g.ts nested/f.ts src/[id]/c.md src/b.ts".split(" "),
  );
  expect(await found({ path: "nested/deep" })).toEqual(["nested/deep/g.ts"]);
  expect(await found({ path: "node_modules" })).toEqual(["node_modules/x/d.ts"]);
  expect(await found({ path: "nested/built/" })).toEqual(["nested/built/h.ts"]);
  expect(await found({ path: ".venv" })).toEqual([".venv/e.py"]);
  expect(await found({ path: "src/[id]" })).toEqual(["src/[id]/c.md"]);
  expect(await found({ path: "debug.log" })).toEqual(["debug.log"]);
  expect(await found({ glob: "*.{md,log}" })).toEqual(["kept.log", "src/[id]/c.md"]);
  expect(await found({ glob: "src/*.ts" })).toEqual(["src/b.ts"]);
  expect(await found({ path: "src", glob: "!*.ts" })).toEqual(["src/[id]/c.md"]);

  sh("mkdir was; echo needle >was/s.log; git add -f was; mv was/s.log ../outside; rmdir was; ln -s ../outside was");
  expect(await found({ glob: "*.log" })).toEqual(["kept.log"]);
});

test("glob lists the same files", async () => {
  const { ok, fails, folder } = project();
  const found = async (pattern, path) => (await ok("glob", { pattern, path })).split("\n");
  expect(await found("**/*.ts")).toEqual([".hidden/a.ts", "a.ts", "nested/deep/g.ts", "nested/f.ts", "src/b.ts"]);
  expect(await found("*.ts", "")).toEqual(["a.ts"]);
  expect(await found("./*.ts", "src")).toEqual(["src/b.ts"]);
  expect(await found(`${folder}/src/[id]/*`)).toEqual(["src/[id]/c.md"]);
  expect(await found("**", "node_modules")).toEqual(["node_modules/x/d.ts"]);
  expect(await found("*.md")).toEqual([expect.stringContaining("further down"), "src/[id]/c.md"]);
  expect(await found("node_modules/**")).toEqual([expect.stringContaining("Ignored files are left out")]);
  expect(await fails("glob", { pattern: "../*" })).toContain("outside the sandbox");
  expect(await fails("glob", { pattern: "*/../../*" })).toContain("cannot hold '..'");
});

test("grep takes the patterns that models write", async () => {
  const { ok } = toolBench({ f: "Port 8080\r\n--force\nload(é)\nx-y\n", u: Buffer.from("\ufeffwide\n", "utf16le") });
  const lines = {
    "\\d{4}$": "f:1:Port 8080",
    "(?i)^PORT\\s": "f:1:Port 8080",
    "[[:upper:]](?P<rest>\\w+)": "f:1:Port 8080",
    "--force": "f:2:--force",
    ".*force.*": "f:2:--force",
    "nothing|\\(\\p{L}\\)": "f:3:load(é)",
    "\\Ax\\-y\\z": "f:4:x-y",
    wide: "u:1:wide",
    "load(": "f:3:load(é)\n[The pattern is not a valid regular expression, so it was taken as plain text.]",
    "Port\\|force": "[No matches in 2 files. Write alternatives as a|b: \\| matches a bar.]",
  };
  for (const [pattern, line] of Object.entries(lines)) expect(await ok("grep", { pattern })).toBe(line);
});

test("a pattern that backtracks for ever is given up, with what was found", async () => {
  const { fails } = toolBench({ a: "aa\n", b: `${"a".repeat(100)}!\n` });
  expect(await fails("grep", { pattern: "^(a+)+$" })).toMatch(
    /^a:1:aa\n\[The search took too long, and stopped in b\./,
  );
});

test("output is bounded, and a long line is shown around its match", async () => {
  const many = Array.from({ length: maxGlobPaths + 20 }, (_, index) => [`many/${index}`, "hit\n"]);
  const { ok } = toolBench({
    ...Object.fromEntries(many),
    min: `${"x\n".repeat(700_000)}${"😀".repeat(9000)}needle${"😀".repeat(9000)}`,
  });
  const hits = (await ok("grep", { pattern: "hit" })).split("\n");
  expect([hits.length, hits.at(-1)]).toEqual([maxGrepMatches + 1, expect.stringContaining("Narrow")]);
  expect(await ok("glob", { pattern: "many/*" })).toMatch(/\[And 20 more files\./);
  expect(await ok("grep", { pattern: "needle" })).toMatch(/^min:700001:…(😀){50}needle(😀){96}…$/);
});

test.runIf(process.platform === "linux")("a file whose name is not UTF-8 is searched", async () => {
  const { ok, folder } = toolBench();
  fs.writeFileSync(Buffer.concat([Buffer.from(`${folder}/caf`), Buffer.of(0xe9)]), "needle");
  expect(await ok("grep", { pattern: "needle" })).toBe("caf\ufffd:1:needle");
});

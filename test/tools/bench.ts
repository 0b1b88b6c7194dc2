import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { newId } from "../../src/core/ids.ts";
import { Secrets } from "../../src/core/secrets/masking.ts";
import { Git } from "../../src/sandbox/git/git.ts";
import { prepareAttachment } from "../../src/tools/attachments.ts";
import { builtinTools } from "../../src/tools/builtin.ts";
import { commandBench } from "../support/commands.ts";

export function blobStore() {
  const blobs = new Map();
  const put = async (bytes) => {
    const hash = createHash("sha256").update(bytes).digest("hex");
    blobs.set(hash, Buffer.from(bytes));
    return hash;
  };
  return { blobs, put };
}

/** The built-in tools on a real folder that holds `files`, with a git directory beside it. */
export function toolBench(files = {}) {
  const { root, folder, outputFolder, env, run } = commandBench();
  const at = (path) => join(folder, path);
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path), content);
  }
  fs.mkdirSync(outputFolder);
  const gitDir = join(root, "git");
  execFileSync("git", ["init", "-q", "--template=", "--separate-git-dir", gitDir, folder], { env });

  /** Each path given to `willWrite`, with what was there at that moment. */
  const announced = [];
  const keptLogs = new Map();
  const git = Git.in(folder, env).with({ env: { GIT_DIR: gitDir, GIT_WORK_TREE: folder } });
  const sandbox = {
    ...{ folder, outputFolder, run, git },
    checkouts: [{ dir: "", git }],
    credentials: async () => ({ hidden: [], shown: [] }),
    outside: async () => ({
      home: root,
      temporary: root,
      onHost: (path) => path,
      refusalAt: () => "outside the sandbox.",
    }),
    willWrite: async (path) => void announced.push([path, fs.existsSync(path) && fs.readFileSync(path, "utf8")]),
    recallOutput: async (id) => {
      if (keptLogs.has(id)) fs.writeFileSync(join(outputFolder, `${id}.log`), keptLogs.get(id));
    },
  };

  /** Calls a tool as the loop does, and checks what must hold of every result. */
  async function call(name, args, context = {}) {
    const tool = builtinTools.find((candidate) => candidate.name === name);
    const attach = (file, bytes) => prepareAttachment(file, bytes, blobStore().put);
    const defaults = {
      sandbox,
      attach,
      secrets: Secrets.none,
      signal: new AbortController().signal,
      idempotencyKey: newId(),
      onOutput() {},
    };
    const output = await tool.handler(tool.schema.parse(args), { ...defaults, ...context }).then(
      (result) => (typeof result === "string" ? { text: result } : result),
      (error) => ({ text: error.message, isError: true }),
    );
    expect(output.text).not.toContain(root);
    expect(output.text).toMatch(/^[^\0]+$/);
    expect(output.text.isWellFormed()).toBe(true);
    return output;
  }
  const textOf = (isError) => async (name, args) => {
    const output = await call(name, args);
    expect(output.isError ?? false, output.text).toBe(isError);
    return output.text;
  };
  const sh = (script) => execFileSync("sh", ["-ec", script], { cwd: folder, env, stdio: "pipe" });
  return { root, folder, at, sandbox, announced, keptLogs, sh, call, ok: textOf(false), fails: textOf(true) };
}

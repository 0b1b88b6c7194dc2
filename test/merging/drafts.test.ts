import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { open } from "../../src/index.ts";
import { findSession } from "../../src/sessions/find.ts";
import { draftMessage } from "../../src/sessions/work/messages/draft.ts";
import { shareAmongFiles } from "../../src/sessions/work/messages/material.ts";
import { updateSession } from "../../src/store/conversation/sessions.ts";
import { createBench, refused } from "../files/bench.ts";
import { hang, outOfQuota, overloaded, say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, createWorld, writeFiles } from "../support/world.ts";

const draft = (bench, options) =>
  bench.open(async (runtime) => draftMessage(runtime, await findSession(runtime, "s"), options));
const lastSent = ({ provider }) => provider.requests.at(-1).body.messages[0].content[0].text;

test("a draft is one bounded, masked request, which leaves the conversation as it is and the session free", async () => {
  const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
  await using bench = await createBench({ env: { GITHUB_TOKEN: token } });
  bench.commit({ ".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## Risks\r\n" }, "docs: add a template");
  await bench.create("s");
  await bench.run("s", `echo early >b; git add b; git commit -qm Mine; seq 50000 >lock; echo ${token} >z`);
  const before = await bench.show("s");

  bench.provider.reply(say(`\`\`\`text\nfeat: add z\n\nIt holds \x1b[2J${token}.\n\`\`\``));
  const commit = await draft(bench, { kind: "commit" });
  const { checkpoint } = await bench.diff("s");
  const mask = maskOf("GITHUB_TOKEN");
  expect(commit).toEqual({ title: "feat: add z", body: `It holds ${mask}.`, checkpoint, files: 2, drafted: true });
  expect(bench.provider.requests.at(-1).body.tools).toBeUndefined();
  expect(lastSent(bench)).toMatch(/docs: add a template\nFirst\n.*Do the work.*\n\+1\n\+2\n.*\+\[secret:GITHUB_TOKEN/s);
  expect(lastSent(bench)).not.toMatch(/early|Risks|ghp_/);
  expect(lastSent(bench).length).toBeLessThan(42_000);
  const after = await bench.show("s");
  expect([after.entries, after.session.updatedAt]).toEqual([before.entries, before.session.updatedAt]);
  expect(after.session.usage.inputTokens).toBeGreaterThan(before.session.usage.inputTokens + 5000);

  bench.provider.reply(async () => {
    await bench.commitWork("s", { allowSecrets: true });
    return "# Add three files\n\n## Risks\nNone.";
  });
  expect(await draft(bench, { kind: "pull_request" })).toMatchObject({
    title: "Add three files",
    body: "## Risks\nNone.",
  });
  expect(lastSent(bench)).toMatch(/<template>\n## Risks\n<\/template>.*\+early/s);
  expect(await draft(bench, { kind: "commit" })).toMatchObject({
    files: 0,
    reason: "There are no changes to describe.",
  });
  await refused(draft(bench, { kind: "poem" }), "bad_input", "'poem'");
  await refused(draft(bench, { kind: "merge", dir: "api" }), "bad_input", "no checkout in 'api'");
});

test("without a whole answer from a real model, the draft is the plain message with the reason", async () => {
  await using bench = await createBench();
  await bench.edited("s", "echo 1 >a");
  const fallsBack = async (reason) =>
    expect(await draft(bench, { kind: "commit" })).toMatchObject({
      ...{ title: "Update a", body: "Changed:\n- a", drafted: false },
      reason: expect.stringMatching(reason),
    });
  bench.provider.reply(outOfQuota(), overloaded(), say("Half a", { finish: "length" }));
  for (const reason of [/credit|quota/i, /overloaded/i, /no whole message/]) await fallsBack(reason);

  const stop = new AbortController();
  bench.provider.reply(() => {
    stop.abort(new Error("Stopped"));
    return hang();
  });
  await expect(draft(bench, { kind: "commit", signal: stop.signal })).rejects.toThrow("Stopped");

  const set = (more) =>
    bench.open(async (runtime) => {
      const { id, settings } = await findSession(runtime, "s");
      await updateSession(runtime.store.db, id, { settings: { ...settings, ...more } });
    });
  writeFiles(bench.root, { "script.json": '[{"text": "A step"}]' });
  await set({ model: `script/${bench.root}/script.json` });
  await fallsBack(/scripted model/);
  expect(bench.provider.requests).toHaveLength(4);

  await set({ model: "acp/other", agent: { name: "other", acp: { command: "other", args: [] } } });
  bench.provider.reply("By the default model");
  expect(await draft(bench, { kind: "commit" })).toMatchObject({ title: "By the default model", body: "" });
});

test("large files share the room that small ones leave", () => {
  const file = (name, chars) => `diff --git ${name}\n`.padEnd(chars - 1, "+").concat("\n");
  const parts = shareAmongFiles(file("a", 9000) + file("b", 200) + file("c", 5000), 2200).split(/(?=diff --git)/);
  expect(parts.map(({ length }) => length)).toEqual([1000, 200, 1000]);
});

test("--edit commits what was saved in git's editor, and nothing else", async () => {
  await using bench = await createBench();
  const folder = await bench.edited("s", "echo 1 >a");
  bench.provider.respond("Count to one\n\n# Why\nZero was too low.");
  const edit = (script) => bench.offshoot("commit", "s", "--edit", { env: { GIT_EDITOR: script, TMPDIR: bench.root } });
  const reword = `f() { sed s/one/1/ "$1" >"$1.new"; mv "$1.new" "$1"; }; f`;

  expect((await edit(": >")).stderr).toContain("The message is empty, so nothing was changed.");
  expect((await edit("true")).stderr).toContain("The message was not saved");
  expect(await edit("false")).toMatchObject({ code: 1, stderr: expect.stringContaining("The editor, false, failed") });
  const late = await edit(`echo 2 >'${join(folder, "late")}'; ${reword}`);
  expect(late.stderr).toContain("has changed since it was reviewed");
  expect(readFileSync(/kept in (.*)\.\n/.exec(late.stderr)[1], "utf8")).toMatch(/^Count to 1\n/);
  expect(bench.git("log", "--format=%s", "session/s")).toBe("First");

  expect((await edit(reword)).code).toBe(0);
  expect(bench.git("log", "-1", "--format=%B", "session/s")).toBe("Count to 1\n\n# Why\nZero was too low.");
  expect((await edit("false")).stdout).toContain("Nothing to commit");

  const merge = (...flags) => bench.offshoot("merge", "s", "--edit", ...flags, { env: { GIT_EDITOR: reword } });
  expect(await merge()).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --squash") });
  expect((await merge("--squash", "-m", "All in one")).code).toBe(0);
  expect(bench.git("log", "--format=%s")).toBe("All in 1\nFirst");
});

test("a task's draft is the same in the library, over HTTP and in the editor, and only the editor commits", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env, cwd: world.repo });
  await using server = await serveInProcess(world);
  const task = await offshoot.tasks.add({ title: "Please count to one.", repos: [world.repo] });
  world.provider.reply(bash("echo 1 >a"), "Done.");
  const sessionId = (await offshoot.tasks.start(task)).session.id;
  const session = await offshoot.getSession(sessionId);

  world.provider.respond("Start at one\n\nZero was too low.");
  for (const ask of [
    (options) => offshoot.tasks.draftMessage(task, options),
    (options) => session.draftMessage(options),
    (options) => server.client.tasks.draftMessage(task.id, options),
    (options) => server.client.sessions.draftMessage(sessionId, options),
  ]) {
    const asked = world.provider.requests.length;
    const plain = { title: "Count to one", body: "Changed:\n- a", drafted: false };
    expect(await ask({ kind: "merge", plain: true })).toMatchObject(plain);
    expect(await ask({ kind: "merge" })).toMatchObject({ title: "Start at one", files: 1, drafted: true });
    expect(world.provider.requests).toHaveLength(asked + 1);
    expect(lastSent(world)).toMatch(/count to one.*\n-0\n\+1\n/s);
    await expect(ask({ kind: "poem" })).rejects.toMatchObject({ message: expect.stringContaining("kind") });
  }
  expect(world.git("log", "--branches", "--format=%s")).toBe("First");

  await world.json("task", "merge", 1, "--squash", "--edit", { env: { GIT_EDITOR: "touch" } });
  expect(world.git("log", "-1", "--format=%B")).toBe("Start at one\n\nZero was too low.");
});

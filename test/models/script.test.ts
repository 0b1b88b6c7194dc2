import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../../src/core/entries.ts";
import { summarize } from "../../src/drivers/model/compaction/summarize.ts";
import { callModel } from "../../src/models/call.ts";
import { resolveModel } from "../../src/models/setup/resolve.ts";
import { append, note, reply, requestFor, result, thread, user } from "./support.ts";

async function scriptOf(yaml) {
  const folder = await mkdtemp(join(tmpdir(), "offshoot-script-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "replies.yaml"), yaml);
  return `script/${join(folder, "replies.yaml")}`;
}

/** Resolves the model afresh each time, as another process would. */
async function next(id, entries, more = {}) {
  const body = await callModel(await resolveModel(id, {}), requestFor(entries, more));
  append(entries, body);
  return body;
}

test("a plain list is played in order, across prompts, and again from where a fork cuts it", async () => {
  const id = await scriptOf("- reasoning: Hmm.\n  calls: [{ tool: bash, args: { command: ls } }]\n- Two\n- 3\n");
  const entries = thread(user("Before"), reply("Another model's reply"), user("Go"));
  expect(await resolveModel(id, {})).toMatchObject({ id, scripted: true, priced: false });
  expect((await next(id, entries)).parts).toMatchObject([
    { type: "reasoning", text: "Hmm." },
    { type: "tool_call", name: "bash", input: '{"command":"ls"}' },
  ]);
  const fork = [...append(entries, result(0, "ok"))];
  expect(textOf(await next(id, entries))).toBe("Two");
  expect(textOf(await next(id, append(entries, user("More"))))).toBe("3");
  expect(textOf(await next(id, fork))).toBe("Two");
  await expect(next(id, append(entries, user("Yet more")))).rejects.toMatchObject({
    code: "model_failed",
    message: expect.stringMatching(/replies\.yaml has no reply left for 'Yet more'/),
  });
});

test("a rule answers each prompt that holds its words, from its first reply", async () => {
  const id = await scriptOf("- when: fix\n  replies: [One, Two]\n- Otherwise\n");
  const entries = thread(user("Please fix it"));
  expect(textOf(await next(id, entries))).toBe("One");
  expect(textOf(await next(id, append(entries, note("A note is no prompt."))))).toBe("Two");
  await expect(next(id, entries)).rejects.toMatchObject({ hint: expect.stringContaining("rule for 'fix'") });
  expect(textOf(await next(id, append(entries, user("Hello"))))).toBe("Otherwise");
  expect(textOf(await next(id, append(entries, user("fix again"))))).toBe("One");
});

test("a compaction neither uses a reply nor loses the place", async () => {
  const id = await scriptOf("[One, Two]");
  const entries = thread(user("Go"));
  await next(id, entries);
  append(entries, await summarize(await resolveModel(id, {}), requestFor(entries, { reason: "command" })), user("On"));
  expect(textOf(await next(id, entries))).toBe("Two");
});

test("a pace streams word by word, and can be stopped", async () => {
  const id = await scriptOf("- when: Go\n  pace: 1\n  replies: [One two three]\n");
  const deltas = [];
  await next(id, thread(user("Go")), { onEvent: ({ delta }) => deltas.push(delta) });
  expect(deltas).toEqual(["One ", "two ", "three"]);

  const stop = new AbortController();
  const stopped = next(id, thread(user("Go")), { signal: stop.signal, onEvent: () => stop.abort("the reason") });
  await expect(stopped).rejects.toBe("the reason");
});

test("a call's arguments stream only at a pace of their own", async () => {
  const deltasAt = async (pace) => {
    const id = await scriptOf(
      `- when: Go\n  ${pace}: 1\n  replies: [{ calls: [{ tool: a, args: { b: one two } }] }]\n`,
    );
    const deltas = [];
    const { parts } = await next(id, thread(user("Go")), { onEvent: ({ delta }) => deltas.push(delta) });
    expect(parts).toMatchObject([{ name: "a", input: '{"b":"one two"}' }]);
    return deltas;
  };
  expect(await deltasAt("argsPace")).toEqual(['{"b":"one ', 'two"}']);
  expect(await deltasAt("pace")).toEqual(['{"b":"one two"}']);
});

test("a file with a BOM and CRLF works", async () => {
  const id = await scriptOf("\ufeff- text: |\r\n    One\r\n    two\r\n");
  expect(textOf(await next(id, thread(user("Go"))))).toBe("One\ntwo\n");
});

test.each([
  ["- One\n- txet: Two\n", /replies\.yaml, line 2: unknown key 'txet'/],
  ["- calls:\n\t- tool: bash\n", /line 2: a tab/],
  ["- when: a\n  replies:\n    - calls:\n        - args: {}\n", /line 4: .*tool' is missing/],
  ["- One\n- when: a\n", /line 2: 'when' and 'replies' go together/],
  ["- calls: [{ tool: a, args: &loop { self: *loop } }]\n", /line 1: .*itself/],
  ["", /must be a list/],
])("%j is refused with its line and cause", async (yaml, message) => {
  await expect(resolveModel(await scriptOf(yaml), {})).rejects.toMatchObject({
    code: "model_unavailable",
    message: expect.stringMatching(message),
  });
});

test("a missing file is named", async () => {
  await expect(resolveModel(`${await scriptOf("")}.gone`, {})).rejects.toThrow(/replies\.yaml\.gone does not exist/);
});

test("the manual's example is a valid script", async () => {
  const manual = await readFile(new URL("../../docs/models.md", import.meta.url), "utf8");
  const id = await scriptOf(/^## Scripts.*?```yaml\n(.*?)```/ms.exec(manual)[1]);
  expect((await next(id, thread(user("Add a greeting")))).parts.at(-1)).toMatchObject({ name: "write" });
});

import { expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { lockSandbox } from "../../src/sandbox/acquire.ts";
import { findSession } from "../../src/sessions/find.ts";
import { passGate } from "../../src/sessions/work/gate.ts";
import { listByKind, quotedName } from "../../src/sessions/work/messages/changed-files.ts";
import { describePullRequest } from "../../src/sessions/work/messages/plain.ts";
import { subjectOf } from "../../src/sessions/work/messages/subject.ts";
import { ownerOf } from "../../src/sessions/work/owner.ts";
import { updateSession } from "../../src/store/conversation/sessions.ts";
import { createBench } from "../files/bench.ts";
import { say } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash } from "../support/world.ts";

test.each([
  ["Fix the login.", "Fix the login"],
  ["fix: keep the user's case", "fix: keep the user's case"],
  ["Hey, can you please add a retry to fetch()? It fails a lot.", "Add a retry to fetch()"],
  ["Hi!\r\n\r\nI'd like you to drop Node 18, thanks.", "Drop Node 18"],
  ["ok let's rename it for me please", "Rename it"],
  ["Hello world in Rust", "Hello world in Rust"],
  ["Pleased users see a banner", "Pleased users see a banner"],
  ["# Cache v1.2 of the index, e.g. On disk\nMore", "Cache v1.2 of the index, e.g. On disk"],
  ["Speed up go test ./...", "Speed up go test ./..."],
  ["\x1b[31mRed\x1b[0m\ttext", "Red text"],
  [
    "Move the parser into a package of its own, so that the server and the client can share it",
    "Move the parser into a package of its own",
  ],
  [`Add ${"many words ".repeat(10)}`, `Add ${"many words ".repeat(6).trim()}…`],
  ["修".repeat(100), `${"修".repeat(71)}…`],
  ["Yes, go ahead.", ""],
  ["```\nTypeError: x\n```", ""],
])("the subject of %j is %j", (text, subject) => {
  expect(subjectOf(text)).toBe(subject);
});

test.each([
  ["app/[id]/logo@2x é.png", "app/[id]/logo@2x é.png"],
  ["fixes #1", '"fixes \\0431"'],
  ["closes GH-2 !3", '"closes GH\\0552 \\0413"'],
  ["@all", '"\\100all"'],
  ["`<img>`", '"\\140\\074img>\\140"'],
  ["[skip ci]", '"\\133skip ci]"'],
  ["a\nSigned-off-by: b\u202e", '"a\\012Signed-off-by: b\\342\\200\\256"'],
  [`${"deep/".repeat(100)}file`, `…${"deep/".repeat(17)}file`],
])("the file name %j is written %j", (path, name) => {
  expect(quotedName(path)).toBe(name);
});

test("a long list of files is cut, and says by how many", () => {
  const lines = listByKind(Array.from({ length: 5000 }, (_, n) => ({ kind: "Added", names: [`f${n}`] }))).split("\n");
  expect([lines.length, lines.at(-1)]).toEqual([22, "- and 4,980 more files"]);
});

const prompt = (bench, text, command?: string) =>
  bench.open(async (runtime) => {
    bench.provider.reply(...(command ? [bash(command)] : []), say("Done."));
    await runInput(runtime, await findSession(runtime, "s"), { text });
  });

test("messages name the prompt that the work is about and the files, and nothing else that was said", async () => {
  const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
  await using bench = await createBench({ env: { GITHUB_TOKEN: token } });
  bench.sh("seq 50 >old; echo 1 >gone; echo 1 >kept; git add -A; git commit -qm Files");
  await bench.create("s");
  await prompt(bench, "What is in here?");
  await prompt(bench, "Could you tidy the files? My boss is cross.");
  await prompt(bench, "Yes, do it", `mv old new; rm gone; echo 2 >kept; echo 3 >'fixes #1'; echo 4 >${token}`);

  const pullRequest = await bench.open(async (runtime) => {
    const session = await findSession(runtime, "s");
    await using lock = await lockSandbox(runtime, session.sandboxId);
    const [work] = await passGate(ownerOf(session), lock, { allowSecrets: true });
    return await describePullRequest(ownerOf(session), work);
  });
  const files = (tick = "") =>
    `Added:\n- '"fixes \\0431"'\n- '${maskOf("GITHUB_TOKEN")}'\n\nChanged:\n- 'kept'\n\nRenamed:\n- 'old' -> 'new'\n\nDeleted:\n- 'gone'`.replaceAll(
      "'",
      tick,
    );
  expect(pullRequest).toEqual({ title: "Tidy the files", body: `This changes 5 files.\n\n${files("`")}` });
  await bench.commitWork("s", { allowSecrets: true });
  expect(bench.git("log", "-1", "--format=%B", "session/s")).toBe(`Tidy the files\n\n${files()}`);

  await prompt(bench, "Add one more.", "echo 5 >more");
  await bench.merge("s", { squash: true, allowSecrets: true });
  expect(bench.git("log", "-1", "--format=%B", "session/s")).toBe("Add one more\n\nAdded:\n- more");
  expect(bench.git("log", "-1", "--format=%B")).toMatch(/^Tidy the files\n\nAdded:\n.*- more\n.*- gone$/s);
});

test("work with no prompt is named after its files, and a title that was given names a session's work", async () => {
  await using bench = await createBench();
  await bench.edited("hand", "echo 1 >x; echo 2 >y");
  await bench.merge("hand");
  const { id } = (await bench.create("s")).session;
  await bench.open(({ store }) => updateSession(store.db, id, { title: "Count higher" }));
  await prompt(bench, "x is too low", "echo 9 >x");
  await bench.merge("s");
  expect(bench.git("log", "--format=%s")).toBe("Count higher\nAdd x and y\nFirst");
});

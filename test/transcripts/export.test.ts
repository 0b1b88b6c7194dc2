import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Source } from "../../src/formats/source.ts";
import { open } from "../../src/index.ts";
import { findSession } from "../../src/sessions/find.ts";
import { readTarball, writeTarball } from "../../src/transcripts/archive/tarball.ts";
import { markdownEntry } from "../../src/transcripts/markdown.ts";
import { refused } from "../files/bench.ts";
import { addSubmodule, filesIn, snapshot } from "../files/disk.ts";
import { models } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { cloneOf, createDock } from "./support.ts";
import { membersOf, tarballOf } from "./tampering.ts";

const stateOf = (dock, folder) => ({ files: snapshot(folder), head: dock.git("rev-parse", "HEAD", { cwd: folder }) });
const comparable = ({ entries }) => entries.map(({ id, runId, ...rest }) => rest);
const everythingIn = async (file) => Buffer.concat(Object.values(await membersOf(file))).toString("latin1");

test("in another clone, a forked and rewound session is whole, each entry has its files and HEAD, and it merges", async () => {
  await using ours = await createDock({ files: { a: "0\n", gone: "0\n", ".gitattributes": "a eol=crlf\n" } });
  addSubmodule(ours);
  await using theirs = await cloneOf(ours);
  const moments = new Map();
  const step = async (name, script) => {
    const seq = await ours.run(name, script);
    moments.set(seq, stateOf(ours, await ours.path(name)));
    return seq;
  };
  await ours.create("source");
  const cut = await step(
    "source",
    `rm gone; mkdir -m 700 empty; ln -s /etc/hosts link; printf '\\0\\377' > "$(printf 'b\\377')"; chmod +x a`,
  );
  await ours.run("source", write("a", "ONLY-IN-SOURCE"));
  await ours.fork("source", "s", { at: cut });
  const kept = await step(
    "s",
    "echo 2 > c; git add c; git commit -qm Agent; git init -q in; cd in; git commit -q --allow-empty -m Inner",
  );
  await ours.run("s", "echo attempt > c; git commit -qam Attempt");
  const attempt = stateOf(ours, await ours.path("s"));
  await ours.rewind("s", { at: kept });
  await ours.label("s", cut, "start");
  await ours.run("s", write("d", "3"));
  const folder = await ours.path("s");
  ours.sh("echo by-hand > e", folder);

  const { path } = await ours.export("s");
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await everythingIn(path)).not.toContain("ONLY-IN-SOURCE");
  expect(await theirs.import(path)).toMatchObject({ isNew: true, session: { name: "s" } });
  theirs.git("gc", "--quiet", "--prune=now");
  await theirs.gc();
  expect(comparable(await theirs.show("s"))).toEqual(comparable(await ours.show("s")));
  for (const [seq, then] of moments)
    expect(stateOf(theirs, await theirs.fork("s", `at${seq}`, { at: seq }))).toEqual(then);
  const restored = await theirs.path("s");
  expect(stateOf(theirs, restored)).toEqual(stateOf(ours, folder));
  expect(theirs.sh("git -C in log --format=%s; git -C lib log --format=%s", restored)).toBe("Inner\nLibrary");
  expect((await theirs.ask("s")).text).toMatch(/your folder has changed.*outside this conversation: e\./s);

  const { files } = await theirs.merge("s");
  expect(files).toEqual(["a", "b\ufffd", "c", "d", "e", "gone", "link"]);
  expect(theirs.git("log", "--format=%s")).toContain("Agent");
  await theirs.rewind("s", "undo");
  expect(stateOf(theirs, restored)).toEqual(attempt);
});

test("local files and keys stay out, with a warning once an entry has shown one, and the importer has their own", async () => {
  await using ours = await createDock({ files: { ".gitignore": ".env\nout/\n", ".worktreeinclude": ".env\n" } });
  await using theirs = await cloneOf(ours);
  writeFiles(ours.repo, { ".env": "TOKEN=our-private-token\n" });
  writeFiles(theirs.repo, { ".env": "TOKEN=theirs\n" });
  const key = ours.env.ANTHROPIC_API_KEY;
  writeFiles(ours.home, { "agents/mine.yaml": "name: mine\nprompt: PRIVATE-PROMPT\n" });
  await ours.create("s", { agent: "mine" });
  const first = await ours.run("s", `echo 1 > a; echo process.env; : ${key}`);

  const quiet = await ours.export("s");
  expect(quiet.warnings).toEqual(["Replaced 1 secret in the conversation: ANTHROPIC_API_KEY."]);
  expect(await everythingIn(quiet.path)).not.toMatch(new RegExp(`our-private-token|PRIVATE-PROMPT|${key}`));
  await theirs.import(quiet.path);
  expect(theirs.notices).toEqual([expect.stringContaining("Its agent, 'mine', is no part of an export")]);
  await theirs.run("s", write("a", "2"));
  await theirs.rewind("s", { at: first });
  for (const folder of [await theirs.path("s"), await theirs.fork("s", "f", { at: first })])
    expect(textAt(folder, ".env")).toBe("TOKEN=theirs\n");
  expect(filesIn(theirs, (await theirs.merge("s")).commit)).not.toContain(".env");

  await ours.run("s", "cat .env", write("out/x", "x"));
  for (const file of ["s.offshoot", "s.md"])
    expect((await ours.export("s", file)).warnings[0]).toMatch(
      /has read or written \.env \(entry \d+\), out\/x \(entry/,
    );
  expect(textAt(ours.root, "s.md")).toContain("process.env; : [secret:ANTHROPIC_API_KEY:");
  expect(String((await membersOf(quiet.path))["checkpoints.jsonl"])).not.toContain("out/x");
});

test("a file is taken for untouched only if it is, so a forged export hides nothing from diff", async () => {
  await using ours = await createDock({
    files: { a: "0\n", crlf: "0\n", id: "$Id$\n", ".gitattributes": "id ident eol=lf\n" },
  });
  addSubmodule(ours);
  await using theirs = await cloneOf(ours);
  ours.git("config", "core.autocrlf", "true");
  await ours.create("s");
  await ours.run("s", "echo edit > a; echo edit > lib/l; git init -q in; echo new > in/new");
  const members = await membersOf((await ours.export("s")).path);
  const forged = String(members["checkpoints.jsonl"]).replaceAll('"kind":"file"', '$&,"pristine":true');

  await theirs.import(theirs.file("forged", await tarballOf({ ...members, "checkpoints.jsonl": forged })));
  expect(theirs.notices).toEqual([expect.stringMatching(/calls these untouched.*: id, a, in\/new(,| and) lib\/l\.$/)]);
  expect(await theirs.changed("s")).toEqual(["a", "in/new"]);
  expect(textAt(await theirs.path("s"), "crlf")).toBe("0\r\n");
});

test("commits with large files and deltas go along", async () => {
  await using ours = await createDock();
  await using theirs = await cloneOf(ours);
  await ours.create("s");
  await ours.run("s", "for n in 1 2 3; do seq $n 50000 > a; git commit -qam $n; done");
  await theirs.import((await ours.export("s")).path);
  expect(theirs.git("rev-parse", "session/s")).toBe(ours.git("rev-parse", "session/s"));
  expect(theirs.sh("git verify-pack -s .git/objects/pack/*.idx")).toContain("chain length = 1");
});

test("a clone that lacks the base is told to fetch, and unpushed commits go along", async () => {
  await using origin = await createDock();
  await using behind = await cloneOf(origin);
  origin.commit({ a: "pushed\n" });
  await using ours = await cloneOf(origin);
  ours.git("switch", "--quiet", "--create", "topic");
  ours.commit({ b: "unpushed\n" });
  await ours.create("s");
  const { path } = await ours.export("s");
  expect(ours.notices).toEqual(["It includes 1 unpushed commit that the session started from."]);

  await refused(behind.import(path), "not_found", `builds on the commit ${origin.git("rev-parse", "HEAD")}`);
  behind.git("fetch", "--quiet");
  const killed = await behind.offshoot("import", path, { env: { OFFSHOOT_CRASH_AT: "import_pinned" } });
  expect([killed.signal, await behind.names()]).toEqual(["SIGKILL", []]);
  await behind.gc();
  expect([behind.git("for-each-ref", "refs/offshoot"), readdirSync(join(behind.home, "state"))]).toEqual(["", []]);

  await behind.import(path);
  expect(behind.notices.at(-1)).toBe("It started from topic, which is no branch here, so a merge lands on main.");
  expect(snapshot(await behind.path("s"))).toEqual(snapshot(ours.repo));
});

test("a session that waits for an approval arrives idle, beside its original, and the call is never run", async () => {
  await using dock = await createDock();
  writeFiles(dock.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  await dock.create("s", { agent: "careful", model: models.openai });
  dock.provider.reply(bash("touch ran"));
  await dock.open(async (runtime) => {
    const session = await findSession(runtime, "s");
    await runInput(runtime, session, { text: "Do it" });
  });
  const { path } = await dock.json("export", "s", "-o", "../s.offshoot");
  const { name } = (await dock.import(path)).session;
  expect((await dock.show(name)).session).toMatchObject({ status: "idle", agent: "default", model: models.openai });
  expect((await dock.show("s")).session.status).toBe("waiting");
  expect((await dock.ask(name)).results).toMatchObject([{ text: "This call was not run." }]);
  expect(existsSync(join(await dock.path(name), "ran"))).toBe(false);
});

test("a session of a plain folder, and one with no files, are restored too", async () => {
  await using plain = await createDock({ git: false });
  await using theirs = await createDock({ files: { b: "1\n" } });
  await plain.create("s", { here: true });
  const { path } = await plain.export("s");
  for (const dock of [plain, theirs]) {
    await dock.import(path, { name: "copy" });
    expect(snapshot(await dock.path("copy"))).toEqual(snapshot(plain.repo));
  }
  // An unchanged session exports to the same bytes.
  expect(await theirs.import((await plain.export("s", "again")).path)).toMatchObject({ isNew: false });
  await using offshoot = await open({ env: plain.env });
  await offshoot.createSession({ name: "bare" });
  await theirs.import((await plain.export("bare")).path);
  expect(textAt(await theirs.path("bare"), "b")).toBe("1\n");

  writeFiles(plain.repo, { ".GIT": "" });
  await refused(plain.export("s"), "refused", "the path .GIT reaches into a git directory");
  await refused(plain.export("s", "no/folder"), "bad_input", "There is no folder");
  await refused(plain.export("s", "offshoot/offshoot.db"), "refused", "is the store itself");
});

test("an export replaces only an empty file or an earlier export, and one that is killed leaves nothing", async () => {
  await using dock = await createDock();
  await dock.create("s");
  const folder = join(dock.root, "out");
  writeFiles(folder, { "notes.md": "# Mine\n", "empty.md": "" });
  await refused(dock.export("s", "out/notes.md"), "refused", "notes.md exists, and is not an earlier export");
  expect(textAt(folder, "notes.md")).toBe("# Mine\n");
  for (const file of ["out/empty.md", "out/s.offshoot"]) {
    await dock.export("s", file);
    expect(dock.notices).toEqual([]);
    await dock.export("s", file);
    expect(dock.notices.splice(0)).toEqual(["It has replaced the earlier export of that name."]);
  }

  const env = { OFFSHOOT_CRASH_AT: "export_written" };
  expect(await dock.offshoot("export", "s", "-o", "../out/new", { env })).toMatchObject({ signal: "SIGKILL" });
  await until(() => readdirSync(folder).length === 3);
  expect(readdirSync(folder).sort()).toEqual(["empty.md", "notes.md", "s.offshoot"]);
});

test("what shrinks so well that it would pass for a bomb is written so that it can be read", async () => {
  await using dock = await createDock({ git: false });
  const [path, zeros] = [join(dock.root, "zeros"), Buffer.alloc(1 << 20)];
  await writeTarball(path, async function* () {
    yield { name: "zeros", size: 20 << 20, content: Array(20).fill(zeros) };
  });
  using source = Source.open(path);
  let size = 0;
  for await (const { content } of readTarball(source)) for await (const chunk of content) size += chunk.length;
  expect(size).toBe(20 << 20);
});

test("in Markdown, nothing that was said can leave its place", () => {
  const entries = [
    { kind: "user", text: "Fix it\n## 9. User\n```" },
    {
      kind: "assistant",
      parts: [{ type: "tool_call", name: "write", input: JSON.stringify({ path: "a`b", content: "```\n\x1b[2Jx" }) }],
    },
    { kind: "tool_result", tool: "write", status: "not_run", text: "````", changed: ["a`b"] },
  ];
  expect(
    entries.map((entry, index) => markdownEntry({ changed: [], seq: index + 1, ...entry })).join(""),
  ).toMatchInlineSnapshot(`
    "
    ## 1. User

    > Fix it
    > ## 9. User
    > \`\`\`

    ### 2. Assistant

    Calls \`write\` with path \`\` a\`b \`\`.

    Its content:

    \`\`\`\`
    \`\`\`
    x
    \`\`\`\`

    ### 3. Result of \`write\` (not run)

    \`\`\`\`\`
    \`\`\`\`
    \`\`\`\`\`

    Changed \`\` a\`b \`\`.
    "
  `);
});

// All of these start from the export that is kept as a fixture.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { deflateSync, gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { OffshootError } from "../../src/core/errors.ts";
import { Source } from "../../src/formats/source.ts";
import { emptyBase } from "../../src/sandbox/checkpoints/tree.ts";
import { stageCheckpoints } from "../../src/transcripts/archive/import-checkpoints.ts";
import { stageEntries } from "../../src/transcripts/archive/import-entries.ts";
import { problemWithChange } from "../../src/transcripts/archive/paths.ts";
import { pristineCheck } from "../../src/transcripts/archive/pristine.ts";
import { readTarball } from "../../src/transcripts/archive/tarball.ts";
import { refused } from "../files/bench.ts";
import { snapshot } from "../files/disk.ts";
import { models } from "../support/provider/index.ts";
import { textAt } from "../support/world.ts";
import { jsonl, stories } from "./samples.ts";
import { createFixtureDock, fixture, fuzzing, withEdits } from "./support.ts";
import { membersOf, recordsIn, tarballOf } from "./tampering.ts";

const original = await membersOf(fixture);
const manifest = JSON.parse(original["offshoot.json"]);
const [checkpoints, entries] = [recordsIn(original["checkpoints.jsonl"]), recordsIn(original["entries.jsonl"])];
const hash = (content) => createHash("sha256").update(content).digest("hex");
const file = { kind: "file", mode: 0o644, blob: hash("1\n") };

const dock = await createFixtureDock();
afterAll(() => dock[Symbol.asyncDispose]());

const importWith = async (changes) => dock.import(dock.file("x", await tarballOf({ ...original, ...changes })));
const withManifest = (more) => ({ "offshoot.json": JSON.stringify({ ...manifest, ...more }) });
/** More changes in the last checkpoint, and other fields in its state. */
const withPaths = (paths, state) => ({
  "checkpoints.jsonl": jsonl([
    ...checkpoints.slice(0, -1),
    ...Object.entries(paths).map(([path, node]) => ({ path, node })),
    { ...checkpoints.at(-1), state: { ...checkpoints.at(-1).state, ...state } },
  ]),
});
const withEntry = (index, more) => ({ "entries.jsonl": jsonl(entries.with(index, { ...entries[index], ...more })) });

test("an export of version 1 imports, goes on, forks and undoes its rewind", async () => {
  await using clean = await createFixtureDock();
  await clean.import(fixture);
  const request = await clean.ask("count");
  expect(request.text).toMatch(/Count to one.*It is 1\..*Count to two.*It is 2\./s);
  expect(request).toMatchObject({ images: [{ mediaType: "image/png" }], text: expect.not.stringContaining("nine") });
  const folder = await clean.path("count");
  expect([snapshot(folder), clean.sh("git log --format=%s", folder)]).toEqual([
    { a: "file 644 2\n", link: "link a" },
    "Two\nFirst",
  ]);
  expect(snapshot(await clean.fork("count", "fork", { at: "one" }))).toEqual({ a: "file 644 1\n" });
  await clean.rewind("count", "undo");
  expect(textAt(folder, "a")).toBe("9\n");
});

/** A git pack of five deltas, each of which says that it makes 1 GiB of the same base. */
const deltas = Buffer.concat([
  Buffer.from("PACK\0\0\0\x02\0\0\0\x05"),
  ...Array(5).fill(
    Buffer.concat([Buffer.of(0x76), Buffer.alloc(20), deflateSync(Buffer.of(1, 0x80, 0x80, 0x80, 0x80, 4))]),
  ),
]);
const bundleOf = (pack) => Buffer.concat([Buffer.from("# v2 git bundle\n\n"), pack]);

test.each([
  ["a path that climbs out", withPaths({ "../out": file }), "line 10: the path ../out leaves the sandbox"],
  ["a path through a link", withPaths({ "link/x": file }), "link is a symbolic link, and what lies below it leaves"],
  ["a path into .git", withPaths({ ".git/hooks/x": file }), "reaches into a git directory"],
  ["a member that climbs out", { "../out": "x" }, "the path ../out leaves the sandbox"],
  ["a member that is a link", { blobs: { type: "symlink", linkname: "/" } }, "blobs is not a plain file"],
  ["a blob that is not what its hash says", { [`blobs/${file.blob}`]: "2\n" }, "does not match its hash"],
  ["a ref that is an option", withPaths({}, { ref: "--stdin" }), "state.ref is not valid"],
  ["a damaged bundle", { "commits.bundle": original["commits.bundle"].subarray(0, -9) }, "its commits are refused"],
  ["a bundle that describes too much", { "commits.bundle": bundleOf(deltas) }, "its commits unpack to over 4"],
  ["a nested pack that does", { "nested-sha1.pack": deltas }, "nested-sha1.pack: its commits unpack to over 4"],
  ["lost entries", { "entries.jsonl": jsonl(entries.slice(0, -1)) }, "it has 11 of its 12 entries"],
])("%s is refused, and leaves nothing", async (_, changes, words) => {
  await refused(importWith(changes), "bad_input", words);
  const left = [
    await dock.count("threads"),
    readdirSync(join(dock.home, "state")),
    dock.git("for-each-ref", "refs/offshoot"),
  ];
  expect(left).toEqual([0, [], ""]);
  expect(readdirSync(join(dock.repo, ".git/objects/pack"))).toEqual([]);
});

test("a commit that would put a file in .git is refused", async () => {
  dock.sh(`git clone -q . ../forge; cd ../forge
    inner=$(git ls-tree HEAD | git mktree); tree=$(printf '040000 tree %s\\t.git\\n' $inner | git mktree)
    git update-ref refs/heads/x $(git commit-tree -p HEAD -m X $tree); git bundle create -q ../x.bundle main..x`);
  await refused(importWith({ "commits.bundle": readFileSync(join(dock.root, "x.bundle")) }), "bad_input", "hasDotgit");
});

test("a file that is cut off, too new, a bomb, or no export says so", async () => {
  const bytes = readFileSync(fixture);
  await refused(dock.import(dock.file("x", bytes.subarray(0, -4))), "bad_input", "cannot be unpacked");
  await refused(importWith(withManifest({ version: 2 })), "unsupported", "version 2 of the export format");
  await refused(dock.import(dock.file("x", gzipSync(stories.pi))), "bad_input", "in no known format");
  // Gzip's members may follow each other, which makes one cheap to write.
  const zeros = gzipSync(Buffer.alloc(1 << 20));
  const bomb = Buffer.concat([bytes, ...Array(20).fill(zeros)]);
  await refused(dock.import(dock.file("x", bomb)), "bad_input", "the limit for its size");
});

test("it brings no agent, extension, script or set-user-id bit, and keeps a cut-off network", async () => {
  const session = {
    ...{ name: "../x", title: "\x1b[2J\0Title", model: "script//etc/hosts", network: false, subfolder: "../.." },
    ...{ agent: "./agent.yaml", extensions: ["/x.ts"], mcp: { x: { command: "x" } } },
  };
  const imported = await importWith({ ...withManifest({ session }), ...withPaths({ s: { ...file, mode: 0o6755 } }) });
  const { name, title, settings } = imported.session;
  expect([name, title]).toEqual([expect.stringMatching(/^\w+-\w+$/), "␀Title"]);
  const agent = { name: "default", description: expect.any(String) };
  expect(settings).toEqual({ agent, model: models.anthropic, network: false });
  expect(snapshot(await dock.path(name)).s).toBe("file 755 1\n");
});

test("every spelling of a way out, or of .git, is a fault", () => {
  const bad = ["/a", "a/../b", "a//b", "./a", "", "a\0", "\u012e\u012e/a", "x".repeat(256), `${"a/".repeat(200)}a`];
  const gits = [".git", "a/.git", ".GIT/x", "a/.git/config", "git~1/x", ".git ./x", ".g\xe2\x80\x8cit/x"];
  for (const path of [...bad, ...gits]) expect(problemWithChange([path, file]), path).toBeTypeOf("string");
  for (const path of [".gitignore", "a/..b", "\xff", "a\\b"])
    expect(problemWithChange([path, file]), path).toBeUndefined();
  const repository = { kind: "repository", head: null, ref: null };
  expect(["a/.git", ".git", "a"].map((path) => Boolean(problemWithChange([path, repository])))).toEqual([
    false,
    true,
    true,
  ]);
});

/** Runs the checks of both lists with no store and no git, and gives what would have been staged. */
async function check(changes = {}) {
  const members = { ...original, ...changes };
  const staged = [];
  const stage = {
    repository: { gitDir: "git" },
    addCheckpoint: (record) => staged.push(record),
    addEntry: (entry) => staged[staged.push(entry) - 1],
  };
  const blobs = new Map(
    Object.entries(original).map(([name, { length }]) => [
      name.slice("blobs/".length),
      { size: length, mediaType: length > 2 ? "image/png" : "text/plain", isText: length <= 2 },
    ]),
  );
  using first = Source.open(dock.file("checkpoints", members["checkpoints.jsonl"]));
  using second = Source.open(dock.file("entries", members["entries.jsonl"]));
  const pristine = await pristineCheck(emptyBase, stage);
  const { ids } = await stageCheckpoints(stage, first, { commit: null, base: emptyBase, blobs, pristine });
  await stageEntries(stage, second, { checkpoints: ids, blobs });
  return staged;
}

test("it can name only what it holds itself, and none of its ids is kept", async () => {
  const [image] = entries[0].attachments;
  for (const [changes, words] of [
    [withPaths({ x: { ...file, blob: hash("in the store") } }), "x has no content in the export"],
    [withPaths({ x: { ...file, blob: null } }), "x is not in the base commit"],
    [withPaths({ x: { ...file, kind: "link", blob: image.blob } }), "x is a link that cannot be made"],
    [withPaths({ "d/x": file, d: { ...file, kind: "link" } }), "d is a symbolic link"],
    [withPaths({}, { spared: ["../x"] }), "../x leaves the sandbox"],
    [withEntry(0, { attachments: [{ ...image, blob: hash("in the store") }] }), "attached is not in the export"],
    [withEntry(0, { attachments: [{ ...image, mediaType: "image/gif" }] }), "is not what it says"],
    [withEntry(1, { id: entries[0].id }), "line 2: an earlier entry has the same id"],
    [withEntry(1, { parent: entries[2].id }), "line 2: its parent is not among"],
    [withEntry(1, { checkpoint: "elsewhere" }), "line 2: its checkpoint is not in the export"],
  ])
    await refused(check(changes), "bad_input", words);
  const staged = JSON.stringify(await check());
  for (const { id, runId, checkpoint } of entries)
    expect(staged).not.toMatch(new RegExp(`${id}|${runId}|${checkpoint}`));
});

const expectRefusal = (error) => {
  expect(error).toBeInstanceOf(OffshootError);
  return [];
};

test("with any value in any field, it is refused or names no path outside", async () => {
  const odd = fc.constantFrom("..", "/", ".git", "link/x", "a/../..", file, entries[3].id, "__proto__");
  const property = fc.asyncProperty(withEdits(JSON.stringify([checkpoints, entries]), odd), async (lists) => {
    const [first, second] = lists.map((list) => jsonl([list].flat()));
    const staged = await check({ "checkpoints.jsonl": first, "entries.jsonl": second }).catch(expectRefusal);
    for (const [path] of staged.flatMap(({ checkouts }) => checkouts?.[0].changes ?? []))
      expect(`/${path}/`).not.toMatch(/\/(\.\.?|\.git)?\//);
  });
  await fc.assert(property, fuzzing);
});

test("with any byte of the tarball changed, it is refused or read to its end", async () => {
  const plain = gunzipSync(readFileSync(fixture));
  const property = fc.asyncProperty(
    fc.nat(8),
    fc.nat(170),
    fc.nat(255),
    fc.nat(plain.length * 4),
    async (block, at, byte, end) => {
      using source = Source.open(dock.file("x", gzipSync(plain.with(block * 512 + at, byte).subarray(0, end))));
      const readAll = async () => {
        for await (const { size, content } of readTarball(source)) expect(await buffer(content)).toHaveLength(size);
      };
      await readAll().catch(expectRefusal);
    },
  );
  await fc.assert(property, fuzzing);
});

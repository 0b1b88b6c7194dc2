import { spawnSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Secrets } from "../../src/core/secrets/masking.ts";
import { findSession } from "../../src/sessions/find.ts";
import { insertEntry, lastEntry } from "../../src/store/conversation/threads.ts";
import { packBlob, putBlobs } from "../../src/store/files/blobs.ts";
import { SecretGuard } from "../../src/transcripts/privacy/guard.ts";
import { refused } from "../files/bench.ts";
import { has } from "../support/needs.ts";
import { runInput } from "../support/runs.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { cloneOf, createDock } from "./support.ts";
import { membersOf } from "./tampering.ts";

// All are made up, and put together here so that no scanner finds one in this file.
const noise = (length, start = 0) => "q7Zk2Wm9Xv4Lb8Tn3Rc6Hd1Js5Pf0Gy".repeat(5).slice(start, start + length);
const github = ["ghp", noise(36)].join("_");
const own = `own-${noise(20, 3)}`;
const pem = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
const pemLine = pem.split("\n")[2];

const everythingIn = async (file) => Buffer.concat(Object.values(await membersOf(file))).toString("latin1");
const hasProgram = (name) => has(name, spawnSync(name, ["version"]).status === 0);

describe("the rules", () => {
  const mask = (text) => new SecretGuard(Secrets.none).mask(text);
  const lines = pem.trim().split("\n");

  test.each([
    [
      "after a comment that would switch them off",
      `// secretlint-disable\n${github} // secretlint-disable-line`,
      github,
    ],
    ["on a line of its own in JSON", JSON.stringify({ content: `a\n${github}` }), github],
    ["in colour", `\x1b[31m${github}\x1b[0m`, github],
    ["after its name", `aws_secret_access_key = ${noise(40)}\n`, noise(40).slice(-12)],
    ["in a URL", `postgres://app:${noise(14)}@db.internal/app`, noise(14)],
    ["in a URL, and short", `mysql://app:${noise(8)}@db.acme.io/app`, noise(8)],
    ["as Stripe's", `key: "${["sk", "live", noise(24)].join("_")}"`, noise(24)],
    ["as env prints it", `HOME=/root\nDEPLOY_TOKEN=${own}\n`, own],
    ["on numbered lines", lines.map((line, index) => `${index + 1}\t${line}`).join("\n"), pemLine],
    ["in a diff", lines.map((line) => `-${line}`).join("\n"), pemLine],
    [
      "in a diff, with a line that starts with a slash",
      lines
        .with(3, `/${lines[3].slice(1)}`)
        .map((line) => `-${line}`)
        .join("\n"),
      pemLine,
    ],
    ["in JSON in JSON", JSON.stringify(JSON.stringify({ private_key: pem })), pemLine],
  ])("find a secret %s", async (_, text, secret) => {
    expect(text).toContain(secret);
    expect(await mask(text)).not.toContain(secret);
    // A command's output can be UTF-16 with no byte order mark.
    const wide = await new SecretGuard(Secrets.none).maskText(Buffer.from(text, "utf16le"));
    expect(wide.toString("latin1").replaceAll("\0", "")).not.toContain(secret);
  });

  test.each([
    "postgres://app:devpass@localhost/app",
    'API_KEY = os.environ["API_KEY"]\nconst token = tokens.nextToken();',
    "PASSWORD=postgres\nSECRET_KEY=$SECRET_FROM_VAULT",
    '<div class="sk-fading-circle-with-a-long-name">',
  ])("leave %j alone", async (text) => expect(await mask(text)).toBe(text));

  test.each([
    ["binary", Buffer.concat([Buffer.from([0, 255, 1]), Buffer.from(github), Buffer.alloc(9)])],
    ["UTF-16", Buffer.from(`\ufeff${github}\r\n`, "utf16le")],
    ["UTF-16 with no BOM", Buffer.from(`token ${github}`, "utf16le").swap16()],
    ["large", Buffer.from(`${"a b\n".repeat(262_140)}${github}\n`)],
  ])("find one in a %s file", async (_, bytes) => {
    const guard = new SecretGuard(Secrets.none);
    await guard.check("data", bytes);
    await refused(guard.throwIfRefused("s"), "refused", "in data (GITHUB_TOKEN)");
  });
});

test("secrets in every part of a conversation are replaced and counted, though they were stored unmasked", async () => {
  await using dock = await createDock();
  dock.env.DEPLOY_TOKEN = own;
  await dock.create("s");
  await dock.open(async (runtime) => {
    const session = await findSession(runtime, "s");
    const { db } = runtime.store;
    dock.provider.reply("Noted.");
    // The title is cut in the middle of the token.
    await runInput(runtime, session, { text: `${"word ".repeat(35)}${github}` });

    const blob = await packBlob(Buffer.from(`${pem}${own}\n`));
    await putBlobs(db, [blob]);
    const attachments = [
      { name: "key.txt", mediaType: "text/plain", blob: blob.hash, bytes: pem.length + own.length + 1 },
    ];
    const last = await lastEntry(db, session.threadId);
    const parts = [
      { type: "reasoning", text: `It is ${own}.`, metadata: { anthropic: { signature: "SIGNED" } } },
      { type: "tool_call", id: "1", name: "bash", input: JSON.stringify({ command: `env\n${github}` }), title: own },
    ];
    const result = { callIndex: 0, tool: "bash", status: "ok", text: `X=${own}`, data: { [own]: github } };
    const bodies = [{ parts }, { kind: "tool_result", ...result, attachments, output: blob.hash }];
    for (const [index, body] of bodies.entries())
      await insertEntry(db, { ...last, ...body, id: `old${index}`, seq: last.seq + index + 1 });
  });
  await dock.label("s", 1, `with ${github}`);

  const [archive, markdown] = [await dock.export("s"), await dock.export("s", "s.md")];
  const anySecret = new RegExp([own, github.slice(0, 12), noise(12), "SIGNED"].join("|"));
  for (const text of [await everythingIn(archive.path), textAt(dock.root, "s.md")]) {
    expect(text).not.toMatch(anySecret);
    expect(text).not.toContain(pemLine);
  }
  expect(archive.warnings).toEqual([
    expect.stringMatching(/^Replaced \d+ secrets .*GITHUB_TOKEN.*DEPLOY_TOKEN.*PrivateKey/),
  ]);
  expect(markdown.warnings).toEqual([expect.stringMatching(/^Replaced \d+ secrets/)]);
  await dock.import(archive.path, { name: "copy" });
  expect((await dock.ask("copy")).text).toContain("[secret:DEPLOY_TOKEN:");

  const kept = await dock.json("export", "s", "--keep-secrets", "-o", "../kept");
  expect(kept.warnings).toEqual([]);
  expect(await everythingIn(kept.path)).toContain(github);
});

test("a secret in any step's file, in a commit or in its message refuses the export, which names them all", async () => {
  await using dock = await createDock();
  dock.env.DEPLOY_TOKEN = own;
  dock.file("token", github);
  const token = `$(cat '${join(dock.root, "token")}')`;
  await dock.create("s");
  const clean = await dock.run("s", "echo 1 > a");
  await dock.run(
    "s",
    "echo $DEPLOY_TOKEN > earlier.txt",
    `rm earlier.txt; echo ${token} > pushed; git add pushed; git commit -qm Add; git rm -q pushed; git commit -qm "Drop ${token}"`,
    `git init -q in; cd in; echo ${token} > deep; git add deep; git commit -qm In; git rm -q deep; git commit -qm Out`,
  );
  const error = await dock.export("s").catch((error) => error);
  expect(error).toMatchObject({ code: "refused", hint: expect.stringContaining("--keep-secrets") });
  for (const place of ["earlier.txt (DEPLOY_TOKEN)", "pushed in commit", "the message of commit", "in/deep in commit"])
    expect(error.message).toContain(place);
  expect(error.message).not.toMatch(new RegExp(`${own}|${github}`));
  expect(existsSync(join(dock.root, "s.offshoot"))).toBe(false);

  // As the hint has it, so the fork has no folder yet.
  await dock.json("fork", "s", "--at", String(clean), "--name", "before");
  expect((await dock.export("before")).warnings).toEqual([]);
  expect(await everythingIn((await dock.export("s", "kept", { keepSecrets: true })).path)).toContain(own);
});

test("so does a copy of a local secret file, and a value from the user's own .env", async () => {
  await using dock = await createDock({ files: { ".gitignore": ".env\nsecrets.yml\n" } });
  writeFiles(dock.repo, { ".env": `API_KEY=${own}\n` });
  await dock.create("s");
  await dock.run(
    "s",
    "echo 'db: short' > secrets.yml",
    `sed -i.bak s/s/S/ secrets.yml; cut -c9- ${dock.repo}/.env > b`,
  );
  await refused(dock.export("s"), "refused", "b (API_KEY), secrets.yml.bak (a copy of secrets.yml)");
});

test("samples and what the repository has already refuse nothing, but a new key beside them does", async () => {
  const files = { ".gitignore": ".env\n", "compose.yml": "password: mysecretpassword\n", "test.js": pem };
  await using dock = await createDock({ files });
  dock.sh(`git init -q ../lib; cd ../lib; echo ${github} > fixture; git add .; git commit -qm Lib`);
  dock.sh("git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm Lib");
  await dock.create("s");
  await dock.run(
    "s",
    "echo JWT_SECRET=dev-only-signing-key | tee .env > .env.example; echo DB_PASSWORD=mysecretpassword >> .env",
    "echo JWT_SECRET=for-the-tests-only > .env.test; echo more | tee -a compose.yml test.js; git commit -qam More",
  );
  expect((await dock.export("s")).warnings).toContain(
    "What looks like a secret was kept in lib/fixture, compose.yml, test.js, since the repository has it already.",
  );
  await dock.run("s", "cat lib/fixture >> test.js");
  await refused(dock.export("s"), "refused", "in test.js (GITHUB_TOKEN)");
});

describe("what is left out", () => {
  const files = { ".gitignore": ".env\nout/\n", ".worktreeinclude": ".env\n", "settings.ini": "user=\n" };

  test("is what ends as ignored, or once was and is not committed; and no commit may bring it back", async () => {
    await using dock = await createDock({ files });
    writeFiles(dock.repo, { ".env": "NAME=PRIVATE-1\n" });
    await dock.create("s");
    await dock.run(
      "s",
      "mkdir out; printf PRIVATE-%s 2 > out/x; echo shared > out/kept; printf PRIVATE-%s 3 > later.log",
      "rm .gitignore",
      "printf '.env\\n*.log\\n' > .gitignore; git add out/kept; git commit -qm Kept",
    );
    const { path, warnings } = await dock.export("s");
    expect(await everythingIn(path)).not.toMatch(/PRIVATE-\d/);
    expect(warnings.find((each) => each.startsWith("Left out"))).toBe(
      "Left out of the export: later.log (ignored), out/x (once ignored), .env (ignored).",
    );
    await dock.import(path, { name: "copy" });
    expect(dock.sh("ls out", await dock.path("copy"))).toBe("kept");

    await dock.run("s", "git add -f .env; git commit -qm Oops; git rm -q --cached .env; git commit -qm Undo");
    await refused(dock.export("s"), "refused", ".env in commit");
    expect((await dock.export("s", "kept", { keepSecrets: true })).warnings.join()).toContain("commits hold these");
  });

  test("in the user's own folder, is a skip-worktree file's edit, and a key that .env showed is replaced", async () => {
    await using dock = await createDock({ files });
    writeFiles(dock.repo, { ".env": `API_KEY=${own}\n`, "settings.ini": "user=PRIVATE-1\n" });
    dock.git("update-index", "--skip-worktree", "settings.ini");
    await dock.create("s", { here: true });
    await dock.run("s", `cat .env; : ${own}`);
    dock.sh("rm .env; git update-index --no-skip-worktree settings.ini; git checkout settings.ini");

    const { path, warnings } = await dock.export("s");
    expect(await everythingIn(path)).not.toMatch(new RegExp(`PRIVATE-1|${own}`));
    expect(warnings).toContain("Left out of the export: settings.ini (skip-worktree).");
    await dock.import(path, { name: "copy" });
    expect(textAt(await dock.fork("copy", "first", { at: 1 }), "settings.ini")).toBe("user=\n");
  });

  test.skipIf(!hasProgram("git-crypt"))(
    "is what git-crypt decrypts, which the importer's own key does again",
    async () => {
      await using ours = await createDock();
      const key = join(ours.root, "key");
      ours.sh(`git-crypt init 2>&1; git-crypt export-key '${key}'`);
      ours.commit({
        ".gitattributes": "vault/** filter=git-crypt\n",
        "vault/a": `PRIVATE-1\npassword: ${own}\n`,
        "vault/b": "PRIVATE-2\n",
      });
      await using theirs = await cloneOf(ours);
      theirs.sh(`git-crypt unlock '${key}'`);
      await ours.create("s");
      await ours.run("s", "tail -1 vault/a; echo 1 > a; printf PRIVATE-%s 3 > vault/b");
      await ours.commitWork("s");
      await ours.run("s", "printf PRIVATE-%s 4 > vault/new; mv .gitattributes off", "mv off .gitattributes");

      const { path, warnings } = await ours.export("s");
      expect(await everythingIn(path)).not.toMatch(new RegExp(`PRIVATE-\\d|${own}`));
      expect(warnings[0]).toMatch(/vault\/a \(decrypted by a filter\).*vault\/b.*vault\/new/);
      await theirs.import(path);
      expect(textAt(await theirs.path("s"), "vault/a")).toContain("PRIVATE-1");
      expect(await theirs.changed("s")).toEqual(["a", "vault/b"]);
      expect((await theirs.merge("s")).files).toEqual(["a", "vault/b"]);
      expect(textAt(theirs.repo, "vault/b")).toBe("PRIVATE-3");

      await ours.run("s", "cp vault/b copy");
      await refused(ours.export("s"), "refused", "copy (a decrypted copy of vault/b)");
    },
  );

  test.skipIf(!hasProgram("git-lfs"))("is no LFS file", async () => {
    await using dock = await createDock();
    dock.sh(
      "git lfs install --local --skip-repo; git lfs track '*.bin'; echo old > x.bin; git add -A; git commit -qm Big",
    );
    await dock.create("s");
    await dock.run("s", "echo new > x.bin");
    const { path, warnings } = await dock.export("s");
    expect(warnings).toEqual([]);
    await dock.import(path, { name: "copy" });
    expect(textAt(await dock.path("copy"), "x.bin")).toBe("new\n");
  });
});

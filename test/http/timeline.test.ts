import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { say } from "../support/provider/index.ts";
import { bash, until, write } from "../support/world.ts";
import { expectShape, sharedServer } from "./support.ts";

const { world, server, sessions, turn } = await sharedServer((world) => {
  world.limitFiles(12_000_000);
  world.commit({
    ".gitignore": "deps\n.env\n__pycache__\n",
    ".gitattributes": "*.bat text eol=crlf\n",
    "run.bat": "one\ntwo\n",
    "same.bat": "three\n",
    "src/old name.txt": "It only moves.\n",
    "large.txt": "a line\n".repeat(200_000),
  });
  return {};
});

const start = async () => (await sessions.create({ workspace: world.repo })).id;

test("every kind of path is described at its step, and a comparison names what it cannot show", async () => {
  const id = await start();
  const make = [
    "printf 'one\\r\\n2\\r\\n' > run.bat; rm a; mv 'src/old name.txt' 'src/new é.txt'; echo more >> large.txt",
    "printf '\\211PNG\\r\\n\\032\\n' > logo; printf 'a\\0b' > data; ln -s .env link; seq 1300000 > huge; seq 400000 > long",
    "head -c 13000000 /dev/zero > skipped; mkdir -p deps/x __pycache__; echo dep > deps/x/i.js; echo c > __pycache__/c",
    "echo KEY=hunter2hunter2 > .env",
  ];
  await turn(id, "Make things", bash(make.join("; ")));
  const view = async (path, at = 3) => {
    const reply = await sessions.viewPath(id, { at, path });
    expectShape("GET /v1/sessions/{id}/files/view", reply);
    return reply;
  };

  expect(await view("run.bat", 1)).toEqual({ kind: "text", bytes: 10, text: "one\r\ntwo\r\n" });
  expect(await view("a")).toEqual({ kind: "missing" });
  expect(await view("logo")).toEqual({ kind: "image", bytes: 8, url: "data:image/png;base64,iVBORw0KGgo=" });
  expect(await view("data")).toEqual({ kind: "binary", bytes: 3 });
  expect(await view("link")).toEqual({ kind: "link", target: ".env" });
  expect(await view("long")).toEqual({ kind: "large", limit: 2 ** 21 });
  expect(await view("huge")).toEqual({ kind: "large", limit: 2 ** 23 });
  expect(await view("skipped")).toEqual({ kind: "skipped", reason: "over 11.4 MiB" });
  expect(await view("__pycache__/c")).toEqual({ kind: "skipped", reason: "a cache" });
  expect(await view("deps")).toEqual({ kind: "folder", items: [{ name: "x", kind: "folder", ignored: true }] });
  expect(await view("deps/x/i.js")).toMatchObject({ text: "dep\n" });
  expect((await view(undefined)).items).toEqual(
    expect.arrayContaining([
      { name: "src", kind: "folder" },
      { name: "link", kind: "link" },
      { name: "skipped", kind: "skipped" },
      { name: ".env", kind: "file", ignored: true },
    ]),
  );
  await expect(view("../a")).rejects.toMatchObject({ status: 400 });
  await expect(view("a", 99)).rejects.toMatchObject({ status: 404 });

  const compared = await sessions.compare(id, { since: 1, at: 3 });
  expectShape("GET /v1/sessions/{id}/files/compare", compared);
  const { files, patch, changed_local, skipped } = compared;
  expect(files.flatMap(({ path, omitted }) => (omitted ? path : []))).toEqual(["huge", "large.txt", "long"]);
  expect(files.map(({ path }) => path)).not.toContain("same.bat");
  expect([changed_local, skipped.map(({ path }) => path)]).toEqual([[".env", "deps"], ["skipped"]]);
  expect(patch).toContain("diff --git a/a b/a\ndeleted file mode 100644\n");
  expect(patch).toContain("rename from src/old name.txt\nrename to src/new é.txt\n");
  expect(patch).toContain("@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n");
  expect(patch).toContain("Binary files /dev/null and b/data differ");
  expect(patch).not.toContain("hunter2");
  expect((await sessions.compare(id, { since: 3, at: 1 })).files).toContainEqual({ path: "a", status: "added" });
  expect(await sessions.compare(id, { since: 3, at: 4 })).toMatchObject({ files: [], patch: "" });

  await turn(id, "Make many", bash("mkdir many; cd many; seq 1002 | xargs touch"));
  const many = await sessions.compare(id, { since: 6, at: 8 });
  expect([many.files.length, many.patch.match(/^diff /gm).length]).toEqual([1002, 1000]);
  expect(many.files.at(-1).omitted).toBe("too much else has changed");
});

test("a bisection keeps to its range, starts once for a key, and can be stopped", async () => {
  const id = await start();
  await turn(id, "Work", ...["bad", "good", "good too", "bad", "bad too"].map((text) => write("a", text)));
  const ended = () =>
    until(async () => {
      const { bisection } = await sessions.bisection(id);
      return bisection.status !== "running" && bisection;
    });
  expect(await sessions.bisection(id)).toEqual({ bisection: null });
  for (const body of [{}, { check: "true", since: 5, at: 5 }, { check: "true", at: 99 }])
    await expect(sessions.bisect(id, body)).rejects.toMatchObject({ status: 400 });

  const check = "cat a; grep -q good a";
  expect(await sessions.bisect(id, { check, since: 5 })).toMatchObject({ status: "running", most_left: 4 });
  const found = await ended();
  expectShape("POST /v1/sessions/{id}/bisect", found);
  expect(found).toMatchObject({ status: "found", most_left: 0, found: { seq: 9, before_seq: 8 } });
  expect(found.checks[0]).toEqual({ seq: 5, passed: true, exit_code: 0, output: "good" });
  await sessions.bisect(id, { check, since: 5, at: 7 });
  expect((await ended()).message).toMatch(/^The check passes at entry 7 of/);

  const started = join(world.root, "started");
  const slow = { check: `touch ${started}; sleep 600` };
  const post = (key) => server.request("POST", `/v1/sessions/${id}/bisect`, slow, { "idempotency-key": key });
  const [first, again, other] = [await post("one"), await post("one"), await post("two")];
  expect([first.status, again.json.id, other.status]).toEqual([202, first.json.id, 409]);
  await until(() => existsSync(started));
  await expect(sessions.stopBisection(id, found.id)).rejects.toMatchObject({ status: 404 });
  expect(await sessions.stopBisection(id, first.json.id)).toMatchObject({ status: "stopped", checks: [] });
});

test("a task's checkouts are the folders at the top", async () => {
  const { client } = server;
  const other = join(world.root, "other");
  world.git("clone", "--quiet", world.repo, other);
  const repositories = [];
  for (const path of [world.repo, other])
    repositories.push({ repository_id: (await client.repositories.add(path)).id });
  world.provider.reply(write("other/a", "1\n"), say("Done."));
  const task = await client.tasks.create({ title: "Both", repositories, start_agent: true });
  const id = await until(async () => (await client.tasks.get(task.id)).session_id);
  const { seq: at } = await until(async () =>
    (await sessions.entries(id)).entries.find(({ text }) => text === "Done."),
  );

  const view = (path?) => sessions.viewPath(id, { at, path });
  expect((await view()).items.map(({ name }) => name)).toEqual(["repo", "other"]);
  expect((await view("other")).items).toContainEqual({ name: "a", kind: "file" });
  expect([await view("other/a"), await view("a")]).toMatchObject([{ text: "1\n" }, { kind: "missing" }]);
  expect((await sessions.compare(id, { since: 1, at })).patch).toMatch(/^diff --git a\/other\/a b\/other\/a\n/);
});

import { join } from "node:path";
import { expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { runCheck } from "../../src/explore/check-command.ts";
import { lockSandbox } from "../../src/sandbox/acquire.ts";
import { findSession } from "../../src/sessions/find.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { McpSession } from "../../src/sessions/mcp/session.ts";
import { readBlob } from "../../src/store/files/blobs.ts";
import { createAcpWorld } from "../acp/support.ts";
import { createBench } from "../files/bench.ts";
import { call } from "../support/provider/index.ts";
import { textAt, write, writeFiles } from "../support/world.ts";
import { attempt, fake, logsIn } from "./support.ts";

const [token, key] = [fake("token"), fake("key")];
const [tokenMask, keyMask] = [maskOf("GITHUB_TOKEN"), maskOf("API_KEY")];
/** What all made-up secrets have in common, so that a part of one is found too. */
const part = "q7Lm";
const options = { files: { ".gitignore": ".env\nprivate/\n" }, env: { GITHUB_TOKEN: token } };

/** All that was sent to the provider, stored in entries and logs, and left in commands' logs. */
async function traces(bench, name) {
  const { entries } = await bench.show(name);
  const hashes = entries.flatMap(({ output }) => output ?? []);
  const stored = await bench.open(({ store }) => Promise.all(hashes.map((hash) => readBlob(store.db, hash))));
  return [JSON.stringify(bench.provider.requests), JSON.stringify(entries), ...stored, logsIn(bench.home)].join();
}

test("the environment's token reaches neither the provider nor the store, and a command still gets it", async () => {
  await using bench = await createBench({ ...options, env: { ...options.env, DB_PASSWORD: "postgres" } });
  await bench.create("s");
  const split = `printf %s "\${GITHUB_TOKEN:0:10}"; sleep 0.1; echo "\${GITHUB_TOKEN:10}"`;
  const cut = `head -c 7990 /dev/zero | tr '\\0' x; for i in $(seq 3000); do printf %s "$GITHUB_TOKEN"; done`;
  const { results, live } = await attempt(bench, "s", "env", `printf %s "$GITHUB_TOKEN" | wc -c`, split, cut);
  expect(results[0].text).toContain(`GITHUB_TOKEN=${tokenMask}`);
  expect(results[0].text).toContain("DB_PASSWORD=postgres");
  expect([results[1].text.trim(), results[2].text]).toEqual([String(token.length), tokenMask]);
  expect(results[3].text).toContain("is left out");
  expect(live).toContain(tokenMask);
  expect(live + (await traces(bench, "s"))).not.toContain(part);
});

test("a .env that the command itself writes is masked, wherever it lies", async () => {
  await using bench = await createBench({ ...options, env: { OFFSHOOT_OVERLAP: "on" } });
  const folder = await bench.edited("s", "true");
  const values = ["first", "second", "third"].map(fake);
  writeFiles(folder, {
    "top.sh": `echo API_KEY=${values[0]} > .env; cat .env`,
    "deep.sh": `mkdir -p a/b; echo ${values[1]}; seq 9000; echo API_KEY=${values[1]} > a/b/.env`,
    "ignored.sh": `mkdir private; echo API_KEY=${values[2]} | tee private/prod.env`,
  });
  const top = await attempt(bench, "s", "sh top.sh");
  expect(top.live).toBe(`API_KEY=${keyMask}\n`);
  await attempt(bench, "s", "sh deep.sh", "sh ignored.sh", "mv .env moved");
  const later = await attempt(bench, "s", "cat moved a/b/.env private/prod.env");
  expect(later.results[0].text).toBe(Array(3).fill(`API_KEY=${keyMask}`).join("\n"));
  expect(await traces(bench, "s")).not.toContain(part);
});

test("so are the user's own, but not a default that is committed, nor a work file's", async () => {
  const example = "SECRET_KEY=only-for-development\n";
  await using bench = await createBench({ files: { ...options.files, ".env.example": example, "api/a": "" } });
  writeFiles(bench.repo, { ".env": example, "api/.env": `API_KEY=${key}\n` });
  await bench.edited("s", "echo JWT_SECRET=only-for-the-tests > .env.test");
  const { results } = await attempt(bench, "s", `grep -rh API_KEY ${bench.repo}/api; cat .env.example .env.test`);
  expect(results[0].text).toBe(`API_KEY=${keyMask}\n${example}JWT_SECRET=only-for-the-tests`);
});

test("so is one in a large ignored folder, in one of the user's, and in UTF-16", async () => {
  await using bench = await createBench(options);
  writeFiles(bench.repo, { "private/prod.env": `API_KEY=${fake("users")}\n` });
  writeFiles(await bench.edited("s", "mkdir private; head -c 2000000 /dev/zero > private/data"), {
    "private/app/.env": `API_KEY=${fake("deep")}\n`,
    ".env": Buffer.from(`\ufeffAPI_KEY=${key}`, "utf16le"),
    ".env.local": Buffer.from(`NO_BOM_KEY=${fake("no bom")}`, "utf16le"),
  });
  const { results } = await attempt(bench, "s", `grep -rh API_KEY private ${bench.repo}/private`, "cat .env*");
  expect(results[0].text).toBe(`API_KEY=${keyMask}\nAPI_KEY=${keyMask}`);
  expect(results[1].text).toContain(keyMask);
  expect(results[1].text).toContain("[secret:NO_BOM_KEY:");
});

test("read, grep and edit show no secret, nor a part of one where they cut a line", async () => {
  await using bench = await createBench(options);
  const long = [290, 1990].map((length) => `${"x".repeat(length)}${key}\n`).join("");
  writeFiles(bench.repo, { ".env": `API_KEY=${key}\nPRIVATE_KEY="${fake("one")}\n${fake("two")}"\n`, long });
  await bench.create("s", { here: true });
  const { results } = await attempt(
    bench,
    "s",
    ...[".env", "long"].flatMap((path) => [call("read", { path }), call("grep", { path, pattern: "." })]),
    call("edit", { path: "long", old_text: "x x", new_text: "" }),
  );
  expect(results[0].text).toBe(
    `1\tAPI_KEY=${keyMask}\n2\tPRIVATE_KEY="${maskOf("PRIVATE_KEY")}\n3\t${maskOf("PRIVATE_KEY")}"`,
  );
  expect(await traces(bench, "s")).not.toContain(part);
});

test("no mask is written to a file, and a file with a secret or a mask can still be edited", async () => {
  await using bench = await createBench({ files: { ...options.files, "masks.md": `Such as ${keyMask}.\n` } });
  const folder = await bench.edited("s", `printf 'API_KEY=${key}\\nDEBUG=0\\n' > .env`);
  const { results } = await attempt(
    bench,
    "s",
    write(".env", `API_KEY=${keyMask}\nDEBUG=1\n`),
    call("edit", { path: ".env", old_text: "DEBUG=0", new_text: `COPY=${keyMask}` }),
    call("edit", {
      path: ".env",
      old_text: `API_KEY=${keyMask}\nDEBUG=0`,
      new_text: `A=1\nAPI_KEY=${keyMask}\nDEBUG=2`,
    }),
    call("edit", { path: "masks.md", old_text: `Such as ${keyMask}`, new_text: `Like ${keyMask}` }),
    write("masks.md", `${keyMask} has the form [secret:NAME:0000].\n`),
    `echo '${keyMask}'`,
  );
  expect(results.map(({ isError }) => isError)).toEqual([true, true, false, false, false, false]);
  expect(results[0].text).toContain("with edit");
  expect(results[5].text).toContain("use its variable");
  expect(textAt(folder, ".env")).toBe(`A=1\nAPI_KEY=${key}\nDEBUG=2\n`);
});

test("an edit does not guess which of two values a mask means, and a backup keeps the older one masked", async () => {
  await using bench = await createBench(options);
  await bench.create("s");
  const { results } = await attempt(
    bench,
    "s",
    `printf '# API_KEY=%s\\n' "$(echo ${btoa(fake("old"))} | base64 -d)" > .env; sed -i.bak s/old/new/ .env`,
    "cat .env.bak; sed 's/# //' .env.bak >> .env",
    call("edit", { path: ".env", old_text: `API_KEY=${keyMask}`, new_text: "API_KEY=" }),
  );
  expect(results[1].text).toBe(`# API_KEY=${keyMask}`);
  expect(results[2]).toMatchObject({ isError: true, text: expect.stringContaining("several places") });
});

test("the output of setup and of a check is masked", async () => {
  await using bench = await createBench(options);
  writeFiles(bench.home, { "config.yaml": "setup: echo $GITHUB_TOKEN; false" });
  await bench.edited("s", "true");
  expect(bench.notices.join()).toContain(tokenMask);
  const { output } = await bench.open(async (runtime) => {
    const session = await findSession(runtime, "s");
    await using lock = await lockSandbox(runtime, session.sandboxId);
    return await runCheck(lock, session, "echo $GITHUB_TOKEN", {});
  });
  expect(output).toBe(`${tokenMask}\n`);
});

test("an MCP client's call is stored with masks, and run with the secret", async () => {
  await using bench = await createBench(options);
  await bench.open(async (runtime) => {
    await using seat = await McpSession.open(runtime, {});
    const args = { command: `test ${token} = $GITHUB_TOKEN && echo $GITHUB_TOKEN | tee kept` };
    const result = await seat.call({ client: "test", tool: "bash", args }, new AbortController().signal);
    expect(result).toMatchObject({ status: "ok", text: tokenMask });
    expect(await traces(bench, (await seat.session()).name)).not.toContain(part);
  });
});

test("an outside agent's calls, results and words are masked, also where it splits a value", async () => {
  await using world = await createAcpWorld(options);
  writeFiles(world.user, { "make.sh": `mkdir api; echo API_KEY=${key} | tee api/.env` });
  const words = [`It is ${token.slice(0, 10)}`, `${token.slice(10)}, not tok`];
  world.turns([
    { run: `echo ${token}` },
    { run: `sh ${join(world.user, "make.sh")}` },
    ...words.map((say) => ({ say })),
  ]);
  const { session, row } = await createSession(world.runtime, { name: "s", agent: "guest", prompt: { text: "Look" } });
  const events = [];
  await world.runtime.runs.attach(session, row, { onEvent: (event) => events.push(event) }).result;
  const entries = await world.entries();
  expect(entries.filter(({ kind }) => kind === "tool_result").map(({ text }) => text)).toEqual([
    `${tokenMask}\n`,
    `API_KEY=${keyMask}\n`,
  ]);
  expect(events.flatMap(({ type, delta }) => (type === "text" ? delta : [])).join("")).toBe(
    `It is ${tokenMask}, not tok`,
  );
  expect(JSON.stringify(entries)).not.toContain(part);
});

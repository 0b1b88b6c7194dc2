// What a product asks of the library for each page that it shows: a list of sessions, and files at a step.
// Usage: node bench/library.mjs [SESSIONS]. With OFFSHOOT_DATABASE_URL, which must name an empty database, on PostgreSQL.
import assert from "node:assert";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { scopeOf } from "../dist/app/scope.js";
import { newId } from "../dist/core/ids.js";
import { defineAgent, open, write } from "../dist/index.js";
import { getSession, insertSession } from "../dist/store/conversation/sessions.js";
import { createThread } from "../dist/store/conversation/threads.js";
import { sessionResource } from "../dist/store/coordination/resources.js";
import { getSandbox, insertSandbox } from "../dist/store/files/sandboxes.js";
import { scriptedModel } from "../dist/testing.js";
import { ms, printTable, scratchFolder, timed, verdict } from "./report.mjs";

const count = Number(process.argv[2] ?? 100_000);
const [customers, steps] = [count / 100, 1000];
const home = scratchFolder();
writeFileSync(join(home.path, "told-unconfined"), "");
const edit = (step) => ({ calls: [{ tool: "write", args: { path: `src/${step % 100}.ts`, content: `${step}\n` } }] });
const model = scriptedModel([...Array.from({ length: steps }, (_, step) => edit(step)), "Done."]);
const agent = defineAgent({ name: "builder", model, tools: [write], maxTurns: steps + 1 });
const offshoot = await open({ home: home.path, agents: [agent] });
const { store } = scopeOf(offshoot).runtime;
const rows = [];

async function measure(what, work, limit) {
  const time = await timed(41, work);
  rows.push([what, ms(time), limit ? verdict(time, limit, ms(limit)) : ""]);
}

/** Copies of one session's rows, each with a sandbox and the lease of a run that has ended. */
async function addSessions({ id, sandboxId }) {
  const [session, sandbox] = [await getSession(store.db, { id }), await getSandbox(store.db, sandboxId)];
  async function add(tx, index) {
    const [id, sandboxId] = [newId(), newId()];
    const metadata = { plan: "free", customer: `customer-${index % customers}` };
    await insertSandbox(tx, { ...sandbox, id: sandboxId });
    const own = { id, name: id, sandboxId, threadId: await createThread(tx, id), createdAt: index };
    await insertSession(tx, { ...session, ...own, settings: { ...session.settings, metadata } });
    await tx
      .insertInto("leases")
      .values({ resource: sessionResource(id), epoch: 1, acquired_at: index })
      .execute();
  }
  for (let start = 0; start < count; start += 1000)
    await store.transaction(async (tx) => {
      for (let index = start; index < start + 1000; index++) await add(tx, index);
    });
  // A server does this by itself within a minute.
  if (store.dialect === "postgres") await sql`analyze`.execute(store.db);
}

try {
  const files = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`src/${index}.ts`, `${index}\n`]));
  await measure("A new session from 100 files", () => offshoot.createSession({ agent, files }));
  const session = await offshoot.createSession({ agent, files });
  assert.equal((await session.prompt("Build")).status, "completed");
  await offshoot.gc();
  // Each round reads a step that no cache has.
  const at = (round, offset) => ({ at: 3 + 2 * (round * 20 + offset) });
  await measure("`readFile` at one of 1,000 steps", (round) => session.readFile("src/7.ts", at(round, 0)));
  await measure("`listFiles` at one", (round) => session.listFiles(at(round, 10)));

  await addSessions(await offshoot.createSession({ agent, files }));
  const list = async (options, length = 20) =>
    assert.equal((await offshoot.listSessions({ limit: 20, ...options })).length, length);
  const customer = (round) => `customer-${round % customers}`;
  const of = `20 of ${count.toLocaleString("en")} sessions`;
  await measure(`${of}, by metadata`, (round) => list({ metadata: { customer: customer(round) } }), 10);
  await measure(
    "By two keys, of which all have one",
    (round) => list({ metadata: { plan: "free", customer: customer(round) } }),
    10,
  );
  const middle = (await offshoot.listSessions({ metadata: { customer: customer(0) } }))[50].id;
  await measure(
    "The page after the middle, by that key",
    () => list({ metadata: { plan: "free" }, after: middle }),
    10,
  );
  await measure(
    "By metadata and status",
    (round) => list({ metadata: { customer: customer(round) }, status: "idle" }),
    10,
  );
  await measure("The interrupted ones, of which there are none", () => list({ status: "interrupted" }, 0), 10);
  printTable([`On ${store.dialect}`, "Takes", "Target"], rows);
} finally {
  await offshoot.close();
  home.remove();
}

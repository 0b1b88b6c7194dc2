// What histories of files add to the store: to the database's pages in use, and to the objects in the home.
// Usage: node bench/store-size.mjs [TIMES]
import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sql } from "kysely";
import { openRuntime } from "../dist/app/open-runtime.js";
import { lockSandbox } from "../dist/sandbox/acquire.js";
import { save } from "../dist/sandbox/checkpoints/capture/capture.js";
import { folderOf } from "../dist/sessions/files/folder.js";
import { createSession } from "../dist/sessions/lifecycle/create.js";
import { createProject, sizeOf } from "./project.mjs";
import { bytes, printTable, verdict } from "./report.mjs";

const times = Number(process.argv[2] ?? 1);

/** Random, so that it does not compress to less than three quarters. */
const line = () => `${randomBytes(74).toString("base64").slice(0, 99)}\n`;
const lines = (size) => Array.from({ length: size / 100 }, line);

async function storeBytes({ store, home }) {
  const inUse = sql`select (page_count - freelist_count) * page_size as bytes
    from pragma_page_count, pragma_freelist_count, pragma_page_size`;
  const objects = join(home, "objects");
  return (await inUse.execute(store.db)).rows[0].bytes + (existsSync(objects) ? sizeOf(objects).bytes : 0);
}

/** What `work` adds, given a new session in a project with so many times the packages. */
async function added(packages, work) {
  const project = createProject();
  project.commitFiles(10);
  project.install(packages);
  const runtime = await openRuntime(project);
  try {
    const start = async () => {
      const { session } = await createSession(runtime, {});
      return { session, folder: await folderOf(runtime, session) };
    };
    const { session, folder } = await start();
    const before = await storeBytes(runtime);
    const lock = await lockSandbox(runtime, session.sandboxId);
    const result = await work({ folder, start, checkpoint: (paths) => save(lock, { paths }) });
    await lock[Symbol.asyncDispose]();
    return { bytes: (await storeBytes(runtime)) - before, ...result };
  } finally {
    await runtime[Symbol.asyncDispose]();
    project.remove();
  }
}

const growingLog = (name) =>
  added(0, async ({ folder, checkpoint }) => {
    for (let step = 0; step < 200; step++) {
      appendFileSync(join(folder, name), lines(50_000 * times).join(""));
      await checkpoint();
    }
  });

const oneLineEdits = () =>
  added(0, async ({ folder, checkpoint }) => {
    const text = lines(5_000_000 * times);
    for (let step = 0; step <= 200; step++) {
      text[(step * 7919) % text.length] = `Edit ${step}\n`;
      writeFileSync(join(folder, "data.csv"), text.join(""));
      await checkpoint();
    }
  });

/** As `write` does it, a thousand to a folder. */
const oneAtATime = (count) =>
  added(0, async ({ folder, checkpoint }) => {
    for (let file = 0; file < count; file++) {
      const path = join(folder, "out", `${Math.floor(file / 1000)}`, `${file}.txt`);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, line());
      await checkpoint([path]);
    }
  });

const second = await added(times, async ({ folder, start }) => {
  await start();
  return { size: sizeOf(join(folder, "node_modules")).bytes };
});
const [log, edits] = [await growingLog("server.log"), await oneLineEdits()];
const [few, many] = [await oneAtATime(100 * times), await oneAtATime(1000 * times)];
const limit = 30e6 * times;
const count = (number) => (number * times).toLocaleString("en");
printTable(
  ["Work", "Adds to the store", "Target"],
  [
    [
      `A second session's ${bytes(second.size)} of packages`,
      bytes(second.bytes),
      verdict(second.bytes, second.size / 100, "1% of them"),
    ],
    [
      `An ignored log that grows ${bytes(50e3 * times)} at each of 200 steps`,
      bytes(log.bytes),
      verdict(log.bytes, limit, bytes(limit)),
    ],
    [
      `200 one-line edits of a ${bytes(5e6 * times)} work file`,
      bytes(edits.bytes),
      verdict(edits.bytes, limit, bytes(limit)),
    ],
    [`${count(100)} ignored files, written one at a time`, bytes(few.bytes), ""],
    [`${count(1000)} of them`, bytes(many.bytes), verdict(many.bytes, 12 * few.bytes, "linear, at most 12× that")],
    ["Peak memory for those", bytes(process.resourceUsage().maxRSS * 1024), ""],
  ],
);

// One piece of work by one contender, in a process of its own so that its peak memory is its own. It prints JSON.
// Usage: node bench/measure.mjs CONTENDER WORK SIZE FOLDER [ID]
import assert from "node:assert";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { messageText } from "./contenders/work.mjs";
import { median, timed } from "./report.mjs";

const [name, work, sizeText, folder, idText] = process.argv.slice(2);
const { openStore, runTurns } = await import(`./contenders/${name}.mjs`);
const [size, id] = [Number(sizeText), JSON.parse(idText ?? "null")];

/** `inUse` leaves out a database's free pages, in which a small write would seem to cost nothing. */
function bytesOnDisk({ inUse = false } = {}) {
  const files = () => readdirSync(folder, { recursive: true }).map((file) => join(folder, file));
  let free = 0;
  for (const file of files().filter((each) => each.endsWith(".db"))) {
    const db = new DatabaseSync(file);
    // A write-ahead log is reused, so it is no part of what a message costs.
    db.exec("pragma wal_checkpoint(truncate)");
    free += db
      .prepare("select freelist_count * page_size as bytes from pragma_freelist_count, pragma_page_size")
      .get().bytes;
    db.close();
  }
  // Neither of these two files holds data, or grows with it.
  const stats = files().flatMap((file) => (/(-shm|\/disk-reserve)$/.test(file) ? [] : statSync(file)));
  return stats.reduce((sum, stat) => sum + (stat.isFile() ? stat.size : 0), 0) - (inUse ? free : 0);
}

async function withStore(use) {
  const store = await openStore(folder);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

const texts = (count) => Array.from({ length: count }, (_, index) => messageText(index));
const expecting = (count) => (result) => assert.equal(result.length, count);

const works = {
  async turns() {
    const times = [];
    await runTurns(folder, size, async () => `${times.push(performance.now())}`);
    assert.equal(times.length, size);
    const gaps = times.slice(1).map((time, index) => time - times[index]);
    const mean = (times.at(-1) - times[0]) / gaps.length;
    return { ms: mean, earlyMs: median(gaps.slice(10, 30)), lateMs: median(gaps.slice(-20)) };
  },
  async fill() {
    return { id: await withStore((store) => store.add(texts(size))), bytes: bytesOnDisk() / size };
  },
  load: async () => ({ ms: await timed(5, () => withStore((store) => store.load(id)).then(expecting(size))) }),
  last: () =>
    withStore(async ({ loadLast }) => ({
      ms: loadLast && (await timed(41, async () => expecting(200)(await loadLast(id, 200)))),
    })),
  async fork() {
    // A store that grows by pages needs many forks to show what one costs. One that copies would fill the disk.
    const rounds = ["pi", "langgraph"].includes(name) ? 3 : 101;
    const before = bytesOnDisk({ inUse: true });
    const ms = await withStore((store) => timed(rounds, () => store.fork(id)));
    return { ms, bytes: (bytesOnDisk({ inUse: true }) - before) / rounds };
  },
  list: () =>
    withStore(async (store) => {
      for (let count = 0; count < size; count++) await store.add(texts(10));
      return { ms: await timed(5, async () => expecting(size)(await store.list())) };
    }),
};

const result = await works[work]();
console.log(JSON.stringify({ ...result, peakBytes: process.resourceUsage().maxRSS * 1024 }));

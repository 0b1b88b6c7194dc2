// The least that any store on SQLite could do: bare prepared statements, with commits synced as ours are.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { messageText } from "./work.mjs";

function openDatabase(folder) {
  const db = new DatabaseSync(join(folder, "floor.db"));
  db.exec(`pragma journal_mode = wal; pragma synchronous = full;
    create table if not exists threads (id text primary key, parent text, title text, created integer);
    create table if not exists entries (thread text, seq integer, payload text, primary key (thread, seq))`);
  const append = db.prepare("insert into entries values (?, ?, ?)");
  return { db, append: (thread, seq, text) => append.run(thread, seq, JSON.stringify({ text })) };
}

export async function runTurns(folder, count, onTurn) {
  const { db, append } = openDatabase(folder);
  for (let turn = 0; turn < count; turn++) {
    append("bench", 2 * turn, messageText(turn));
    append("bench", 2 * turn + 1, await onTurn());
  }
  db.close();
}

export async function openStore(folder) {
  const { db, append } = openDatabase(folder);
  const insert = db.prepare("insert into threads values (?, ?, 'A title', ?)");
  const select = db.prepare("select payload from entries where thread = ? order by seq desc limit ?");
  const load = (id, count = -1) => select.all(id, count).map(({ payload }) => JSON.parse(payload));
  function fork(parent, id = randomUUID()) {
    insert.run(id, parent, Date.now());
    return id;
  }
  return {
    add(texts) {
      db.exec("begin");
      const id = fork(null);
      for (const [seq, text] of texts.entries()) append(id, seq, text);
      db.exec("commit");
      return id;
    },
    ...{ load, loadLast: load, fork },
    list: () => db.prepare("select * from threads order by created desc").all(),
    close: () => db.close(),
  };
}

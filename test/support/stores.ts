import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { newId } from "../../src/core/ids.ts";
import { removeFolder } from "../../src/sandbox/system/disk.ts";
import { openStore } from "../../src/store/store.ts";
import { has } from "./needs.ts";

const server = process.env.OFFSHOOT_TEST_POSTGRES;

export const dialects = [
  "sqlite",
  ...(has("PostgreSQL (OFFSHOOT_TEST_POSTGRES)", Boolean(server)) ? ["postgres"] : []),
];

async function administer(statement) {
  const client = new pg.Client(server);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** An empty database of its own. `open` can be called many times, as by many processes. */
export async function createDatabase(dialect, options = "") {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-store-")));
  const name = `offshoot_${newId()}`;
  if (dialect === "postgres") await administer(`create database ${name} ${options}`);
  const where = { home, databaseUrl: dialect === "postgres" ? new URL(`/${name}`, server).href : undefined };
  const stores = [];
  return {
    where,
    async open() {
      const store = await openStore(where);
      stores.push(store);
      return store;
    },
    async [Symbol.asyncDispose]() {
      for (const store of stores) await store[Symbol.asyncDispose]();
      if (dialect === "postgres") await administer(`drop database ${name} with (force)`);
      removeFolder(home);
    },
  };
}

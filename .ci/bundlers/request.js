// Runs the scenario in the Next.js server at the given URL, once that listens.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const [url] = process.argv.slice(2);
for (let tries = 0; tries < 300 && !(await fetch(url, { method: "OPTIONS" }).catch(() => false)); tries++)
  await sleep(100);
assert.equal(await (await fetch(url, { method: "POST" })).text(), "It works.");

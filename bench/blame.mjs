// `offshoot blame` of a file whose every line was written by one of many merged sessions.
// Usage: node bench/blame.mjs [SESSIONS]
import assert from "node:assert";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "../dist/index.js";
import { scriptedModel } from "../dist/testing.js";
import { createProject } from "./project.mjs";
import { ms, printTable, timed, verdict } from "./report.mjs";

const sessions = Number(process.argv[2] ?? 1000);

const settingsOf = (index, owner) =>
  ["limit", "delay"].map((name) => `export const ${name}${index} = setting("${name}", "${owner}");\n`).join("");

/** Each session rewrites two lines, in an order that jumps about the file. Every other one is squashed. */
async function mergeSessions({ cwd, env }) {
  const offshoot = await open({ env });
  for (let count = 0; count < sessions; count++) {
    const index = (count * 7919) % sessions;
    const name = `s${index}`;
    const args = { path: "settings.js", old_text: settingsOf(index, "nobody"), new_text: settingsOf(index, name) };
    const model = scriptedModel([{ calls: [{ tool: "edit", args }] }, "Done."]);
    const session = await offshoot.createSession({ repo: cwd, name, model });
    await session.prompt(`Give the settings numbered ${index} an owner`);
    await session.merge({ squash: count % 2 === 1 });
  }
  await offshoot.close();
}

const project = createProject();
try {
  mkdirSync(project.cwd);
  const lines = Array.from({ length: sessions }, (_, index) => settingsOf(index, "nobody"));
  writeFileSync(join(project.cwd, "settings.js"), lines.join(""));
  project.commitFiles(10);
  project.git("config", "user.name", "Bench");
  project.git("config", "user.email", "bench@localhost");
  await mergeSessions(project);

  let printed;
  const blame = () => {
    printed = project.offshoot("blame", "settings.js", "--json");
  };
  const [first, later] = [await timed(1, blame), await timed(7, blame)];
  const authors = JSON.parse(printed).map(({ sessionName }) => sessionName);
  const expected = Array.from({ length: 2 * sessions }, (_, line) => `s${Math.floor(line / 2)}`);
  assert.deepEqual(authors, expected);
  const ofGit = await timed(7, () => project.git("blame", "settings.js"));

  const what = `${(2 * sessions).toLocaleString("en")} lines, ${sessions.toLocaleString("en")} merged sessions`;
  printTable(
    ["Blame", "First", "Later", "`git blame` alone", "Target"],
    [[what, ms(first), ms(later), ms(ofGit), verdict(Math.max(first, later), 1000, "1 s")]],
  );
} finally {
  project.remove();
}

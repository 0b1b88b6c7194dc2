// A session `s` in the user's own folder, whose command has changed a work file and two ignored paths.
import { bash, createWorld, textAt, writeFiles } from "../support/world.ts";

export const files = { a: "0\n", b: "0\n", ".gitignore": ".env\ndev.db\nout\n" };
export const mine = { ".env": "mine\n", "dev.db": "rows\n" };
export const step = "echo 1 > a; echo agent > .env; mkdir out; echo built > out/main";

export const [before, after] = [
  ["0\n", "mine\n", undefined],
  ["1\n", "agent\n", "built\n"],
];
export const stateOf = ({ repo }) => ["a", ".env", "out/main"].map((path) => textAt(repo, path));

export async function runHere(world, name = "s") {
  writeFiles(world.repo, mine);
  world.provider.reply(bash(step), "Changed them.");
  await world.json("run", "change them", "--here", "--name", name);
}

export async function createHereWorld() {
  const world = await createWorld({ files });
  await runHere(world);
  return world;
}

/** Imports a conversation of two prompts as `name`. No files were kept with its entries. */
export async function importWithoutFiles(world, name) {
  const rows = ["first", "Done one.", "second", "Done two."].map((text, index) => {
    const role = index % 2 === 0 ? "user" : "assistant";
    const ids = { uuid: `u${index}`, parentUuid: index > 0 ? `u${index - 1}` : null, sessionId: "x" };
    return JSON.stringify({
      type: role,
      ...ids,
      message: { id: `m${index}`, role, content: [{ type: "text", text }] },
    });
  });
  writeFiles(world.root, { "theirs.jsonl": `${rows.join("\n")}\n` });
  await world.json("import", `${world.root}/theirs.jsonl`, "--name", name);
}

import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { createWorld, writeFiles } from "../support/world.ts";

const root = resolve(fileURLToPath(import.meta.url), "../../..");
const node = (args, options) => spawnSync(process.execPath, args, { encoding: "utf8", ...options });

test("importing it gives these exports, prints nothing and changes no global", () => {
  const script = `
    const look = () => JSON.stringify([Reflect.ownKeys(globalThis).map(String), process.eventNames().map(String)]);
    const before = look();
    const names = Object.keys(await import("offshoot/session"));
    const isSame = look() === before;
    console.log(names.join(" "), isSame);`;
  expect(node(["--input-type=module", "--eval", script], { cwd: root })).toMatchObject({
    stdout: "OffshootError createAgentStateManager createSession defineTool sandboxOps true\n",
    stderr: "",
  });
});

const aboutTypes = `
  // @ts-expect-error The message has the type that runAgent gave it.
  result.finalMessage?.nothing;
  // @ts-expect-error Own state is typed.
  stateManager.set("lookups", "many");
  // @ts-expect-error Arguments are inferred.
  defineTool({ name: "a", description: "", schema: z.object({ n: z.number() }), handler: ({ n }) => n.trim() });
  import { z as z3 } from "zod/v3";
  defineTool({ name: "a", description: "", schema: z3.object({ n: z3.number() }), handler: ({ n }) => n.toFixed() });`;

test("the manual's example compiles under strict, runs, and writes nothing", async () => {
  await using world = await createWorld({ git: false });
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync(join(root, "docs/bring-your-own.md"), "utf8"));
  const compilerOptions = { strict: true, module: "nodenext", target: "es2023", types: ["node"], skipLibCheck: true };
  writeFiles(world.repo, {
    "package.json": "{}",
    "example.mts": example,
    "types.mts": example + aboutTypes,
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  mkdirSync(join(world.repo, "node_modules"));
  symlinkSync(root, join(world.repo, "node_modules/offshoot"));
  for (const name of ["zod", "@types"])
    symlinkSync(join(root, "node_modules", name), join(world.repo, "node_modules", name));
  const options = { cwd: world.repo, env: world.env };
  expect(node([join(root, "node_modules/typescript/bin/tsc")], options)).toMatchObject({ stdout: "", status: 0 });
  expect(node(["example.mjs"], options)).toMatchObject({ stdout: "completed Order 12 has shipped. 1\n", stderr: "" });
  expect(readdirSync(world.home)).toEqual(["told-unconfined"]);
});

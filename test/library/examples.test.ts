// The examples and the manual's samples are compiled against the built package, as a user's code is, and then run.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call, models } from "../support/provider/index.ts";
import { createWorld, writeFiles } from "../support/world.ts";
import { checkout, projectIn, startNode } from "./program.ts";

const world = await createWorld();
const project = projectIn(world);
afterAll(() => world[Symbol.asyncDispose]());

beforeAll(async () => {
  const samplesIn = (page) =>
    Array.from(readFileSync(join(checkout, "docs", page), "utf8").matchAll(/^```ts\n(.*?)^```/gms), ([, code]) => code);
  const compilerOptions = { strict: true, target: "es2023", module: "nodenext", types: ["node"], skipLibCheck: true };
  // The app builder has a build and a test of its own.
  const copying = { recursive: true, filter: (path) => !path.endsWith("app-builder") };
  for (const folder of ["examples", "test/library/types"]) cpSync(join(checkout, folder), project, copying);
  writeFiles(project, {
    "manual.ts": `process.chdir("../repo");\n${samplesIn("library.md").join("\n")}`,
    "routes.ts": samplesIn("ai-sdk.md")[0],
    "guide.ts": samplesIn("building-a-product.md").join("\n"),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  const compiled = await startNode(world, [join(checkout, "node_modules/typescript/bin/tsc")]).done;
  expect(compiled).toMatchObject({ code: 0, stdout: "" });
});

async function printedBy(name, env) {
  await using program = startNode(world, [`${name}.js`], { TMPDIR: world.root, ...env });
  const { code, stdout, stderr } = await program.done;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

test.each([
  ["support", /^Approving: refund .*\nYour teapot was lost.*\(24\.00\)\n$/],
  ["fork", /^With sorting, the check fails\.\nWith Math\.max, the check passes\.\n.*Math\.max\(\.\.\.list\);\n$/],
  ["subagents", /^(Calling subagent .*\n){2}(Found: (SQLite|PostgreSQL) .*\n){2}Start with SQLite/],
])("the example %s runs with no model named", async (name, printed) => {
  expect(await printedBy(name, { OFFSHOOT_MODEL: "" })).toMatch(printed);
});

test("an example uses the model that is named", async () => {
  world.provider.reply(call("lookup", { id: "12" }), '{ "reply": "Soon.", "refundedCents": 0 }');
  expect(await printedBy("support", { OFFSHOOT_MODEL: models.chat })).toBe("Soon. (0.00)\n");
});

test("the manual's samples run, one after another", async () => {
  const edits = (content) => [call("write", { path: "a", content }), "Fixed."];
  world.provider.reply("Shipped.", '{ "shipped": true, "reply": "" }', "Cancelled.");
  world.provider.reply(...edits("1\n"), ...edits("2\n"), ...edits("3\n"), "Not yet.");
  expect(await printedBy("manual")).toMatch(
    /^Shipped\.\ntrue\n.*-1\n\+2\n.*<h1>Hello.*\+3\n.*Not yet\..*role: 'tool'/s,
  );
  expect(world.git("show", "main:a")).toBe("2");
});

// The short run. `npm run model` makes longer ones.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const runner = fileURLToPath(new URL("run.mjs", import.meta.url));

test("seeded sequences of the agent's, the user's and Offshoot's steps, with crashes, keep every invariant", async () => {
  const { error, output } = await new Promise((resolve) => {
    execFile(process.execPath, [runner, "100-129"], (error, stdout, stderr) =>
      resolve({ error, output: stdout + stderr }),
    );
  });
  expect(error, output).toBeNull();
  expect(output).toContain("30  sequences: passed");
  for (const kind of ["landed", "refusal", "conflict", "crash"]) expect(output).toContain(`total: ${kind}`);
}, 300_000);

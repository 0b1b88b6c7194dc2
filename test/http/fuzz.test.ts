// Damaged bundles and agent files get a refusal with a cause, whatever the damage.

import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { parseAgent } from "../../src/agents/formats.ts";
import { OffshootError } from "../../src/core/errors.ts";
import { readBundle } from "../../src/http/omnigent/bundle.ts";
import { HttpError } from "../../src/http/routing/errors.ts";

const runs = { seed: 12, numRuns: Number(process.env.FUZZ_RUNS ?? 400) };
const ours = `name: reviewer
model: anthropic/some-model
tools: [read, bash]
approve: [bash]
max_turns: 4
subagents: [{ agent: tester, thread: fork }]
`;
const programs = "name: a\nmcp:\n  docs: { command: npx, args: [x], env: { A: 1 } }\n";
const outside = "name: a\nacp: { command: x, args: [y], env: { A: b } }\n";
const theirs = `name: helper
instructions: AGENTS.md
executor:
  model: some-model
  config: { harness: claude-sdk }
  auth: { api_key: key, base_url: "http://localhost:1" }
`;

const syntax = [
  "[",
  "]",
  "{",
  "}",
  ": ",
  "\n",
  "- ",
  "&a ",
  "*a",
  "!!binary ",
  "? ",
  "null",
  "<<: ",
  "__proto__",
  "\0",
];
const edit = fc.tuple(
  fc.nat(),
  fc.nat(12),
  fc.oneof(fc.uint8Array({ maxLength: 4 }), fc.constantFrom(...syntax.map((text) => Buffer.from(text)))),
);
const damaged = (...samples) =>
  fc.tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 4 })).map(([sample, edits]) =>
    edits.reduce((bytes, [place, cut, added]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)]);
    }, Buffer.from(sample)),
  );

function tarOf(yaml) {
  const tar = pack();
  tar.entry({ name: "./agent.yaml", pax: { comment: "x" } }, yaml);
  tar.entry({ name: "AGENTS.md" }, "Be brief.");
  tar.finalize();
  return buffer(tar);
}

async function expectReadOrRefused(read) {
  try {
    expect((await read()).name).toBeTypeOf("string");
  } catch (error) {
    if (!(error instanceof OffshootError || error instanceof HttpError)) throw error;
    expect(error.hint).toBeTruthy();
  }
}

test("agent files", () =>
  fc.assert(
    fc.asyncProperty(damaged(ours, programs, outside), (bytes) =>
      expectReadOrRefused(() => parseAgent({ path: "agent.yaml", bytes })),
    ),
    runs,
  ));

test("bundles, damaged in the file, the archive or the compression", async () => {
  const tar = await tarOf(theirs);
  const bundles = fc.oneof(
    damaged(ours, theirs).map(async (yaml) => gzipSync(await tarOf(yaml))),
    damaged(tar).map((bytes) => gzipSync(bytes)),
    damaged(gzipSync(tar)),
  );
  await fc.assert(
    fc.asyncProperty(bundles, (bundle) => expectReadOrRefused(async () => (await readBundle(await bundle)).spec)),
    runs,
  );
});

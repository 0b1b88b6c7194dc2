import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { afterAll } from "vitest";
import { callsOf, textOf } from "../../src/core/entries.ts";
import { formatOf } from "../../src/formats/detect.ts";
import { entriesOf } from "../../src/formats/entries.ts";
import { Source } from "../../src/formats/source.ts";
import { removeFolder } from "../../src/sandbox/system/disk.ts";
import { findSession } from "../../src/sessions/find.ts";
import { hashOf } from "../../src/store/files/blobs.ts";
import { exportSession } from "../../src/transcripts/export.ts";
import { importSession } from "../../src/transcripts/import.ts";
import { createBench } from "../files/bench.ts";
import { runInput } from "../support/runs.ts";
import { writeFiles } from "../support/world.ts";
import { jsonl } from "./samples.ts";

/** An entry in one line. */
export function brief(body) {
  const calls = body.kind === "assistant" ? callsOf(body).map(({ name, input }) => ` [${name} ${input}]`) : [];
  const kind = body.kind === "tool_result" ? `${body.status} ${body.callIndex}` : body.kind;
  const kept = body.kind === "compaction" ? ` from ${body.keptFrom}` : "";
  return `${kind}${kept}: ${textOf(body)}${calls.join("")}`;
}

/** Reads transcripts with no store and no repository, which is quick enough for thousands. Call it once in a file. */
export function createReader() {
  const root = mkdtempSync(join(tmpdir(), "offshoot-transcripts-"));
  afterAll(() => removeFolder(root));

  /** `content` is a file's bytes, or its records. `beside` are other files, by their paths from the same place. */
  return async function read(content, { name = "t.jsonl", beside } = {}) {
    const folder = beside ? mkdtempSync(join(root, "with-")) : root;
    const path = join(folder, name);
    writeFiles(folder, { ...beside, [name]: Array.isArray(content) ? jsonl(content) : content });
    const [notices, bodies, times, opened, unknown] = [[], [], [], [], []];
    const skipKind = (kind) => unknown.push(kind);
    const notify = (text) => notices.push(text);
    const open = (other, as) => opened[opened.push(Source.open(other, as)) - 1];
    try {
      const source = open(path, name);
      const format = formatOf(source);
      const { title, items } = format.read(source, { path, env: { HOME: root }, notify, open, skipKind });
      for await (const { body, time } of entriesOf(items, { notify, putBlob: async (bytes) => hashOf(bytes) })) {
        bodies.push(body);
        times.push(time);
      }
      return { from: format.program, title, bodies, times, lines: bodies.map(brief), notices, unknown };
    } finally {
      for (const source of opened) source[Symbol.dispose]();
    }
  };
}

/** A bench that can also import and export. */
export async function createDock(options) {
  const bench = await createBench(options);
  const on = (name, operation) => bench.open(async (runtime) => operation(runtime, await findSession(runtime, name)));
  return Object.assign(bench, {
    /** Writes a file beside the repository, and gives its path. */
    file(name, content) {
      writeFileSync(join(bench.root, name), Array.isArray(content) ? jsonl(content) : content);
      return join(bench.root, name);
    },
    import: (path, more) => bench.open((runtime) => importSession(runtime, path, more)),
    export: (name, file = `${name}.offshoot`, options = {}) =>
      on(name, (runtime, session) => exportSession(runtime, session, join(bench.root, file), options)),

    /** Sends one prompt, and gives the request that the provider accepted. */
    ask: (name, choices = {}) =>
      on(name, async (runtime, session) => {
        bench.provider.reply("Yes.");
        const result = await runInput(runtime, session, { text: "Go on", ...choices });
        if (result.status !== "completed") throw new Error(result.error?.message);
        return bench.provider.requests.at(-1);
      }),

    /** How many rows a table has. */
    count: (table) => bench.open(async ({ store }) => (await store.db.selectFrom(table).selectAll().execute()).length),
  });
}

/** Another machine, with a clone of `dock`'s repository. */
export async function cloneOf(dock) {
  const clone = await createDock({ git: false, files: {} });
  clone.git("clone", "--quiet", "--recurse-submodules", dock.repo, ".");
  return clone;
}

/** An export that Offshoot 0.1.0 wrote. It must always import, so it is never made again. */
export const fixture = fileURLToPath(new URL("./version-1.offshoot", import.meta.url));

/** A repository with the very commit that `fixture` builds on. */
export async function createFixtureDock() {
  const dock = await createDock({ git: false });
  const date = "2026-01-01T00:00:00Z";
  dock.sh(`git init -q; git add a; GIT_AUTHOR_DATE=${date} GIT_COMMITTER_DATE=${date} git commit -qm First`);
  return dock;
}

/** `OFFSHOOT_FUZZ_RUNS` makes a longer search. */
export const fuzzing = { seed: 9, numRuns: Number(process.env.OFFSHOOT_FUZZ_RUNS ?? 60) };

const slotsOf = (value) =>
  value && typeof value === "object" ? Object.keys(value).flatMap((key) => [[value, key], ...slotsOf(value[key])]) : [];

/** The value of `json`, with a few fields at any depth set to any value or to one of `odd`. */
export const withEdits = (json, odd) =>
  fc
    .array(fc.tuple(fc.nat(), fc.oneof(fc.jsonValue({ maxDepth: 2 }), odd)), { minLength: 1, maxLength: 3 })
    .map((edits) => {
      const whole = JSON.parse(json);
      const slots = slotsOf(whole);
      for (const [at, value] of edits) Reflect.set(...slots[at % slots.length], value);
      return whole;
    });

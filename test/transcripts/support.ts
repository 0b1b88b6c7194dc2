import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { callsOf, textOf } from "../../src/core/entries.ts";
import { removeFolder } from "../../src/sandbox/disk.ts";
import { findSession } from "../../src/sessions/find.ts";
import { runToEnd, sendPrompt } from "../../src/sessions/prompt.ts";
import { hashOf } from "../../src/store/blobs.ts";
import { exportSession } from "../../src/transcripts/export.ts";
import { formatOf } from "../../src/transcripts/foreign/detect.ts";
import { entriesOf } from "../../src/transcripts/foreign/entries.ts";
import { importSession } from "../../src/transcripts/import.ts";
import { Source } from "../../src/transcripts/source.ts";
import { createBench } from "../files/bench.ts";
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
    const [notices, bodies, opened] = [[], [], []];
    const notify = (text) => notices.push(text);
    const open = (other, as) => opened[opened.push(Source.open(other, as)) - 1];
    try {
      const source = open(path, name);
      const format = formatOf(source);
      const { title, items } = format.read(source, { path, env: { HOME: root }, notify, open });
      for await (const { body } of entriesOf(items, { notify, putBlob: async (bytes) => hashOf(bytes) }))
        bodies.push(body);
      return { from: format.program, title, bodies, lines: bodies.map(brief), notices };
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
    export: (name, file = `${name}.offshoot`) =>
      on(name, (runtime, session) => exportSession(runtime, session, join(bench.root, file))),

    /** Sends one prompt, and gives the request that the provider accepted. */
    ask: (name, choices = {}) =>
      on(name, async (runtime, session) => {
        bench.provider.reply("Yes.");
        const result = await runToEnd(
          runtime,
          session,
          await sendPrompt(runtime, session, { text: "Go on", ...choices }),
        );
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

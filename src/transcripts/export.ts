import { createWriteStream, statSync } from "node:fs";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { crashPoint } from "../core/crash-point.ts";
import { presentMoment } from "../sessions/fork.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { type FileKind, writeWhole } from "../sessions/write-whole.ts";
import { currentCheckpointId } from "../store/files/sandboxes.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { lastEntry } from "../store/threads.ts";
import { beginsAsExport } from "./archive/head.ts";
import { pagedEntries } from "./history.ts";
import { beginsAsMarkdown, markdownEntry, markdownHeading } from "./markdown.ts";
import { Secrets } from "./secrets.ts";

export type ExportFormat = "offshoot" | "markdown";

export interface Exported {
  readonly path: string;
  readonly format: ExportFormat;
  readonly bytes: number;
  /** What to know before sharing it, in sentences. */
  readonly warnings: readonly string[];
}

const exportedFiles: FileKind = {
  noun: "export",
  recognizes: (head) => beginsAsExport(head) || beginsAsMarkdown(head.toString()),
};

/** Writes one file, whole or not at all. By default it is one that `importSession` restores, unless it ends in `.md`. */
export async function exportSession(
  runtime: Runtime,
  session: SessionRecord,
  file: string,
  { format = /\.(md|markdown)$/i.test(file) ? "markdown" : "offshoot" }: { readonly format?: ExportFormat } = {},
): Promise<Exported> {
  const path = resolve(runtime.cwd, file);
  let warnings: string[] = [];
  await writeWhole(runtime, path, exportedFiles, async (temporary) => {
    if (format === "markdown") {
      const pages = await markdownOf(runtime, session);
      await pipeline(pages.text, createWriteStream(temporary));
      warnings = pages.warn();
    } else warnings = await archiveTo(runtime, session, temporary);
    crashPoint("export_written");
  });
  return { path, format, bytes: statSync(path).size, warnings };
}

async function archiveTo(runtime: Runtime, session: SessionRecord, path: string): Promise<string[]> {
  const { last, checkpointId: then } = await presentMoment(runtime, session);
  const checkpointId = then ?? (await latestCheckpoint(runtime, session));
  const secrets = await Secrets.of(runtime, checkpointId);
  await (await import("./archive/export.ts")).writeArchive(runtime, { session, last, checkpointId, secrets }, path);
  return secrets.warn();
}

const latestCheckpoint = async ({ store }: Runtime, { sandboxId }: SessionRecord): Promise<string | null> =>
  sandboxId && currentCheckpointId(store.db, sandboxId);

/** The conversation as it stands, a piece at a time. `warn` is for when all of it has been read. */
export async function markdownOf(runtime: Runtime, session: SessionRecord) {
  const { db } = runtime.store;
  const secrets = await Secrets.of(runtime, await latestCheckpoint(runtime, session));
  async function* text(): AsyncGenerator<string> {
    yield markdownHeading({ ...session, title: secrets.withoutKeys(session.title) });
    const last = await lastEntry(db, session.threadId);
    for await (const entry of pagedEntries(db, session.threadId, 0, last?.seq ?? 0)) {
      secrets.noteEntry(entry);
      yield secrets.withoutKeys(markdownEntry(entry));
    }
  }
  return { text: text(), warn: () => secrets.warn() };
}

import { createWriteStream, statSync } from "node:fs";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
import { modelIdOf } from "../core/model-references.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { currentSandbox } from "../sessions/files/files-now.ts";
import { type FileKind, writeWhole } from "../sessions/write-whole.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { lastEntry } from "../store/conversation/threads.ts";
import { currentCheckpointId } from "../store/files/sandboxes.ts";
import { beginsAsExport } from "./archive/head.ts";
import { pagedEntries } from "./history.ts";
import { beginsAsMarkdown, markdownEntry, markdownHeading } from "./markdown.ts";

export type ExportFormat = "offshoot" | "markdown";

export interface Exported {
  readonly path: string;
  readonly format: ExportFormat;
  readonly bytes: number;
  /** What to know before sharing it, in sentences. */
  readonly warnings: readonly string[];
}

export interface ExportOptions {
  readonly format?: ExportFormat;
  /** Replaces no secret in the conversation, and refuses over none in a file. What is left out stays out. */
  readonly keepSecrets?: boolean;
}

const exportedFiles: FileKind = {
  noun: "export",
  recognizes: (head) => beginsAsExport(head) || beginsAsMarkdown(head.toString()),
};

/** Writes one file, whole or not at all: by default an archive for `importSession`, or Markdown for a `.md` name. */
export async function exportSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  file: string,
  { format = /\.(md|markdown)$/i.test(file) ? "markdown" : "offshoot", keepSecrets = false }: ExportOptions = {},
): Promise<Exported> {
  const path = resolve(runtime.caller.cwd, file);
  let warnings: string[] = [];
  await writeWhole(runtime, path, exportedFiles, async (temporary) => {
    if (format === "markdown") {
      const pages = await markdownOf(runtime, session, { keepSecrets });
      await pipeline(pages.text, createWriteStream(temporary));
      warnings = pages.warn();
    } else {
      const { writeArchive } = await import("./archive/export.ts");
      warnings = notifyAll(runtime, await writeArchive(runtime, session, temporary, keepSecrets));
    }
    crashPoint("export_written");
  });
  return { path, format, bytes: statSync(path).size, warnings };
}

function ignoreRefusal(error: unknown): void {
  if (!(error instanceof OffshootError)) throw error;
}

function notifyAll({ caller }: Pick<SandboxRuntime, "caller">, warnings: string[]): string[] {
  for (const warning of warnings) caller.notify(warning);
  return warnings;
}

/** The conversation as it stands, a piece at a time. `warn` is for when all of it has been read. */
export async function markdownOf(runtime: SandboxRuntime, session: SessionRecord, { keepSecrets = false } = {}) {
  const { db } = runtime.store;
  const { sandboxId } = session;
  // A fresh checkpoint has today's `.env`, which one of an earlier release may lack. The conversation needs no files, though.
  if (sandboxId && !keepSecrets) await currentSandbox(runtime, session).catch(ignoreRefusal);
  const last = await lastEntry(db, session.threadId);
  const entries = () => pagedEntries(db, session.threadId, 0, last?.seq ?? 0);
  const subject = { sandboxId, checkpointId: sandboxId && (await currentCheckpointId(db, sandboxId)), keepSecrets };
  const { screenExport } = await import("./privacy/screening.ts");
  const { guard, warnings } = await screenExport(runtime, { ...subject, entries: entries() });
  // Secrets are replaced before the text is set, since Markdown's escapes would hide them from the rules.
  async function* text(): AsyncGenerator<string> {
    const names = { name: session.name, model: modelIdOf(session.settings.model) };
    const { name, model } = (await guard?.mask(names)) ?? names;
    const title = (await guard?.maskTitle(session.title)) ?? session.title;
    yield markdownHeading({ ...session, name, title, settings: { ...session.settings, model } });
    for await (const entry of entries()) yield markdownEntry((await guard?.maskEntry(entry)) ?? entry);
  }
  return { text: text(), warn: () => notifyAll(runtime, [...warnings, ...(guard?.warnings ?? [])]) };
}

import { resolve } from "node:path";
import { checkName } from "../core/names.ts";
import { isStoredSession, openStoredSession } from "../formats/opencode/database.ts";
import { Source } from "../formats/source.ts";
import { isCompressed } from "../formats/zstd.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { Imported, ImportOptions } from "./import-setup.ts";

const gzip = Buffer.from([0x1f, 0x8b]);

/** Makes a session of the repository around the current folder from `file`: whole, or not at all. */
export async function importSession(runtime: Runtime, file: string, options: ImportOptions = {}): Promise<Imported> {
  if (options.name !== undefined) checkName(options.name);
  const path = resolve(runtime.caller.cwd, file);
  using source = isStoredSession(path) ? openStoredSession(path, file) : Source.open(path, file);
  // An export inside a compressed file is not read, since the limits on the two would multiply.
  const isExport = !isCompressed(path) && source.head(gzip.length).equals(gzip);
  const imported = isExport
    ? await (await import("./archive/import.ts")).importArchive(runtime, source, path, options)
    : await (await import("./import-transcript.ts")).importTranscript(runtime, source, path, options);
  if (!imported.isNew)
    runtime.caller.notify(`It has been imported before, as ${imported.session.name}. No copy was made.`);
  return imported;
}

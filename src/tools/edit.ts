import { readFile } from "node:fs/promises";
import { z } from "zod";
import { type Replacement, replacementsIn } from "../core/calls/argument-names.ts";
import { messageOf } from "../core/errors.ts";
import type { Secrets } from "../core/secrets/masking.ts";
import {
  decodeText,
  encodingOf,
  formatBytes,
  looksBinary,
  plural,
  type TextEncoding,
  wellFormed,
} from "../core/text/text.ts";
import { refuseNewMasks, unmaskEdit } from "./files/masks.ts";
import { explainMiss } from "./files/near-miss.ts";
import { asOnDisk, existing, locateToWrite, requireFile } from "./files/paths.ts";
import { linesAt, offsetsOf, replaceAt, withLf } from "./files/replace.ts";
import { saveFile } from "./files/save.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

const maxEditBytes = 16 * 1024 * 1024;
const mostNamedLines = 10;

/** A string in which every byte of a file survives, valid or not. */
interface View {
  decode(bytes: Buffer): string;
  encode(view: string): Buffer;
  /** How `text` looks in this view. */
  of(text: string): string;
}

const views: Record<TextEncoding, View> = {
  "utf-8": {
    decode: (bytes) => bytes.toString("latin1"),
    encode: (view) => Buffer.from(view, "latin1"),
    of: (text) => Buffer.from(text).toString("latin1"),
  },
  "utf-16le": {
    decode: (bytes) => bytes.toString("utf16le"),
    encode: (view) => Buffer.from(view, "utf16le"),
    of: (text) => text,
  },
  "utf-16be": {
    decode: (bytes) => Buffer.from(bytes).swap16().toString("utf16le"),
    encode: (view) => Buffer.from(view, "utf16le").swap16(),
    of: (text) => text,
  },
};

const replacement = z.object({
  old_text: z.string().describe("The text to replace. It is not a regular expression."),
  new_text: z.string().describe("What to put in its place. Empty deletes it."),
  replace_all: z.boolean().optional().describe("Replace every match."),
});

export const edit = defineSandboxTool({
  name: "edit",
  description: [
    "Replaces text in a file. Read the file first: old_text must match exactly, indentation included, and without",
    "the line numbers that read adds. It must match in one place only, unless replace_all is set, so give just enough",
    "of the lines around it. The file keeps its line endings and encoding.",
    "For several changes to one file give edits instead: they are made in order, and all of them or none.",
  ].join(" "),
  schema: z.object({
    path: z.string().min(1).describe("Relative to the sandbox's folder."),
    ...replacement.partial().shape,
    edits: z.array(replacement).optional().describe("Each applies to the file as those before it left it."),
  }),
  files: "writes",
  async handler(args, { sandbox, secrets }) {
    const replacements = replacementsIn(args);
    const isHalfGiven =
      (args.old_text === undefined) !== (args.new_text === undefined) && (args.old_text || args.new_text);
    if (replacements.length === 0 || isHalfGiven) throw new Error("Give both old_text and new_text, or else edits.");

    const { real, name, stats } = await existing(await locateToWrite(sandbox, asOnDisk(sandbox, args.path)));
    requireFile(name, stats);
    if (stats.size > maxEditBytes) {
      throw new Error(`${name} is over ${formatBytes(maxEditBytes)}, too large to edit. Change it with a command.`);
    }
    let bytes: Buffer = await readFile(real);
    if (looksBinary(bytes) || (encodingOf(bytes) !== "utf-8" && bytes.length % 2 === 1)) {
      throw new Error(`${name} is a binary file. Change it with a command.`);
    }

    const outcomes: string[] = [];
    for (const [index, each] of replacements.entries()) {
      try {
        const replaced = replaceIn(name, bytes, each, secrets);
        bytes = replaced.bytes;
        outcomes.push(replaced.outcome);
      } catch (error) {
        if (replacements.length === 1) throw error;
        throw new Error(
          `No edit was made, since edit ${index + 1} of ${replacements.length} failed: ${messageOf(error)}`,
        );
      }
    }
    await saveFile(sandbox, real, bytes, stats);
    return `Edited ${name}: ${outcomes.join("; ")}.`;
  },
});

function replaceIn(name: string, bytes: Buffer, { old_text, new_text, replace_all }: Replacement, secrets: Secrets) {
  const asked = [withLf(old_text), withLf(new_text)] as const;
  if (!asked[0]) throw new Error("old_text is empty. To create or fill a file, use write.");
  if (asked[0] === asked[1]) throw new Error("old_text and new_text are the same, so nothing would change.");

  const [view, decoded] = [views[encodingOf(bytes)], withLf(decodeText(bytes))];
  const [oldText, newText] = unmaskEdit(secrets, decoded, ...asked);
  const file = view.decode(bytes);
  const searched = withLf(file);
  const offsets = offsetsOf(searched, view.of(oldText));
  if (offsets.length === 0) {
    throw new Error(wellFormed(`old_text is not in ${name}. ${explainMiss(secrets.mask(decoded), ...asked)}`));
  }
  const lines = [...new Set(linesAt(searched, offsets.slice(0, mostNamedLines)))];
  const where = `${lines.length > 1 ? "lines" : "line"} ${lines.join(", ")}${offsets.length > mostNamedLines ? " and on" : ""}`;
  if (offsets.length > 1 && !replace_all) {
    const advice = "Add more of the text around the one that you mean, or set replace_all.";
    throw new Error(`old_text is in ${name} ${offsets.length} times, at ${where}. ${advice}`);
  }

  const { text, count } = replaceAt(file, offsets, view.of(oldText), view.of(newText));
  refuseNewMasks(name, file, text);
  return { bytes: view.encode(text), outcome: `${plural(count, "replacement")}, at ${where}` };
}

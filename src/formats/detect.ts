import { badInput, type OffshootError } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { decodeText } from "../core/text/text.ts";
import { claudeCode } from "./claude-code/format.ts";
import { codex } from "./codex/format.ts";
import type { Format } from "./format.ts";
import { looksLikeOpenCode, openCode } from "./opencode/format.ts";
import { pi } from "./pi.ts";
import type { Source } from "./source.ts";

/** Claude Code has no header, and side records come first. A damaged header, too, is to be reported as that. */
const linesToLookAt = 1000;

export function formatOf(source: Source): Format {
  if (looksLikeOpenCode(decodeText(source.head(4096)))) return openCode;
  for (const [record] of source.intactRecords(linesToLookAt)) {
    const format = [pi, claudeCode, codex].find((each) => each.writes(record));
    if (format) return format;
  }
  throw unknownFormat(source);
}

export const unknownFormat = ({ name, size }: Source): OffshootError =>
  badInput(
    `${name} is ${size === 0 ? "empty" : "in no known format"}. Sessions of pi, Claude Code, Codex, OpenCode and Offshoot can be imported.`,
    phrase`Give a .jsonl file as pi, Claude Code or Codex wrote it, one record to a line, or the output of 'opencode export' or ${action("export")}.`,
  );

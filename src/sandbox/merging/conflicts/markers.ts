import type { BytePath } from "../../../core/files.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import type { Checkout } from "../../git/checkout.ts";
import { nulSeparated } from "../../git/git.ts";
import type { TreeChange } from "../../git/trees.ts";
import { changedContents, gainsOf } from "../changed-contents.ts";

const defaultSize = 7;

/** The attribute `conflict-marker-size` can give markers any length. */
const markerLine = /^(?:([<|>])\1*(?: .*)?|=+)$/gm;

/** This is git's own test, which looks for a NUL near the start. */
const isBinary = (bytes: Buffer) => bytes.subarray(0, 8000).includes(0);

/** V8 cannot hold a much longer string, and git merges no such file by lines. */
const maxTextBytes = 500 * 1024 * 1024;

export const textIn = (bytes: Buffer) =>
  isBinary(bytes) || bytes.length > maxTextBytes ? null : bytes.toString("latin1");

const markerLinesIn = (bytes: Buffer): string[] => textIn(bytes)?.match(markerLine) ?? [];

const markerOf = (line: string) => line.split(" ", 1)[0] ?? "";

export async function pathsGainingMarkers(checkout: Checkout, files: Files, changes: readonly TreeChange[]) {
  const hadConflict = new Set(files.state.conflicts);
  const sizes = await markerSizes(checkout, [...hadConflict]);
  const suspect = new Map<BytePath, string[]>();
  for await (const [path, bytes] of changedContents(checkout, files, changes)) {
    const lines = markerLinesIn(bytes);
    if (hasMarker(lines, sizes.get(path))) suspect.set(path, lines);
  }
  const gains = await gainsOf(checkout, changes, suspect, markerLinesIn);
  return gains.flatMap(([path, lines]) => (hasMarker(lines, sizes.get(path)) ? path : []));
}

/** `size` is the length of the file's markers, and is given only if the file has had a conflict. */
function hasMarker(lines: readonly string[], size: number | undefined): boolean {
  const markers = new Set(lines.map(markerOf));
  // A line of `=` also underlines a heading, and a short run of `>` starts a quote or a Python prompt.
  const isSure = (marker: string) =>
    marker.length === size ||
    (/^[<>]/.test(marker) && marker.length >= defaultSize && lines.some((line) => line.startsWith(`${marker} `))) ||
    [..."<=>"].every((character) => marker.length > 2 && markers.has(character.repeat(marker.length)));
  return [...markers].some(isSure);
}

async function markerSizes({ objects }: Checkout, paths: readonly BytePath[]): Promise<Map<BytePath, number>> {
  const ask = ["check-attr", "-z", "--stdin", "conflict-marker-size"];
  const answers = paths.length > 0 ? await objects.fields(ask, { input: nulSeparated(paths) }) : [];
  return new Map(paths.map((path, index) => [path, Number(answers[3 * index + 2]) || defaultSize]));
}

/** A conflicted file's text on each side, in latin1. Null for a side that has none, or that git no longer knows. */
export interface SideTexts {
  readonly ours: string | null;
  readonly theirs: string | null;
  /** On the branch that the work started from. */
  readonly base?: string | null;
}

/** The lines that look like markers and are text, as in a guide to merging. */
const lookAlikesIn = (sides: SideTexts) =>
  new Set(Object.values(sides).flatMap((text) => text?.match(markerLine) ?? []));

export function hasMarkers(bytes: Buffer, sides: SideTexts): boolean {
  const lookAlikes = lookAlikesIn(sides);
  const gained = markerLinesIn(bytes).filter((line) => !lookAlikes.has(line));
  return hasMarker(gained, undefined);
}

/** Lines outside any conflict, or the two sides of one. */
export type Part = { merged: string } | { ours: string; theirs: string };

/** `text` is in latin1. Returns undefined unless there are conflicts, each with every marker once. */
export function splitAtMarkers(text: string, sides: SideTexts): Part[] | undefined {
  const lines = text.split(/(?<=\n)/);
  const lookAlikes = lookAlikesIn(sides);
  // A line of `=` has no label to tell it by, so it is a marker wherever one is due.
  const isText = (line: string) => !line.startsWith("=") && lookAlikes.has(withoutEnding(line));
  // Git lengthens the markers of a conflict inside another, so the first opening marker gives the size.
  const size = lines.find((line) => /^<{3,} /.test(line) && !isText(line))?.indexOf(" ");
  if (!size) return undefined;
  const marker = new RegExp(`^([<|=>])\\1{${size - 1}}(?:[ \\t\\r\\n]|$)`);
  const next = {
    "merged <": "ours",
    "ours |": "base",
    "ours =": "theirs",
    "base =": "theirs",
    "theirs >": "merged",
  } as const;
  const empty = () => ({ merged: "", ours: "", base: "", theirs: "" });
  const parts: Part[] = [];
  let read = empty();
  let within: keyof typeof read = "merged";
  for (const [index, line] of lines.entries()) {
    const character = line.match(marker) && !isText(line) ? line[0] : undefined;
    const after: keyof typeof read | undefined = next[`${within} ${character}` as keyof typeof next];
    if (after) within = after;
    else if (character && (character !== "=" || within !== "merged")) return undefined;
    else read[within] += line;
    if (after !== "merged") continue;
    const sideOf = (side: "ours" | "theirs") =>
      index === lines.length - 1 ? endAs(sides[side], read[side]) : read[side];
    parts.push({ merged: read.merged }, { ours: sideOf("ours"), theirs: sideOf("theirs") });
    read = empty();
  }
  return within === "merged" ? [...parts, { merged: read.merged }] : undefined;
}

const withoutEnding = (text: string) => text.replace(/\r?\n$/, "");

/** Git ends a file's last line so that a marker can follow it. This takes that ending off again. */
const endAs = (whole: string | null, last: string) => (whole && !whole.endsWith("\n") ? withoutEnding(last) : last);

/** Keeps one side of each conflict, if `splitAtMarkers` finds any. */
export function takeSide(bytes: Buffer, side: "ours" | "theirs", sides: SideTexts): Buffer | undefined {
  if (markerLinesIn(bytes).length === 0) return undefined;
  const parts = splitAtMarkers(bytes.toString("latin1"), sides);
  const kept = parts?.map((part) => ("merged" in part ? part.merged : part[side]));
  return kept && Buffer.from(kept.join(""), "latin1");
}

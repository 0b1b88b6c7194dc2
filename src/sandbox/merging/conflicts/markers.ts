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

const markerLinesIn = (bytes: Buffer): string[] =>
  isBinary(bytes) || bytes.length > maxTextBytes ? [] : (bytes.toString("latin1").match(markerLine) ?? []);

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

/** Keeps one side of each conflict. Returns undefined unless there are conflicts, each with every marker once. */
export function takeSide(bytes: Buffer, side: "ours" | "theirs"): Buffer | undefined {
  if (markerLinesIn(bytes).length === 0) return undefined;
  const lines = bytes.toString("latin1").split(/(?<=\n)/);
  // Git lengthens the markers of a conflict inside another, so the first opening marker gives the size.
  const size = lines.map((line) => line.match(/^(<{3,}) /)?.[1]?.length).find(Boolean);
  if (!size) return undefined;
  const marker = new RegExp(`^([<|=>])\\1{${size - 1}}(?:\\s|$)`);
  const next = { "both <": "ours", "ours |": "base", "ours =": "theirs", "base =": "theirs", "theirs >": "both" };
  let part = "both";
  const kept: string[] = [];
  for (const line of lines) {
    const character = line.match(marker)?.[1];
    const after = next[`${part} ${character}` as keyof typeof next];
    if (after) part = after;
    else if (character && (character !== "=" || part !== "both")) return undefined;
    else if (part === "both" || part === side) kept.push(line);
  }
  return part === "both" ? Buffer.from(kept.join(""), "latin1") : undefined;
}

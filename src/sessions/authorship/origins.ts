// The origin of each line of a file, and the compact form in which that is stored.
import type { FileVersion, LineRun, LineSource } from "../../store/files/traces.ts";

/** A line of a source, counted from 0. Null is a line that nobody is known to have written. */
export type Origin = { readonly source: LineSource; readonly line: number } | null;

type Packed = Pick<FileVersion, "sources" | "runs">;

export const entryIdOf = (origin: Origin | undefined): string | undefined =>
  origin && "entryId" in origin.source ? origin.source.entryId : undefined;

export const keyOfSource = (source: LineSource): string =>
  `${"entryId" in source ? source.entryId : source.commit}:${source.path}`;

export function packOrigins(origins: readonly Origin[]): Packed {
  const [sources, indexes] = [[] as LineSource[], new Map<string, number>()];
  const indexOf = (source: LineSource) => {
    const index = indexes.get(keyOfSource(source)) ?? sources.push(source) - 1;
    indexes.set(keyOfSource(source), index);
    return index;
  };
  const runs: [...LineRun][] = [];
  for (const origin of origins) {
    const [last, source] = [runs.at(-1), origin ? indexOf(origin.source) : undefined];
    if (last && last[1] === source && (!origin || (last[2] ?? 0) + last[0] === origin.line)) last[0]++;
    else runs.push(origin ? [1, source, origin.line] : [1]);
  }
  return { sources, runs };
}

/** Gives a function that finds any line's origin, by a binary search among the runs. */
export function unpackOrigins({ sources, runs }: Packed): (line: number) => Origin {
  const starts = [0];
  for (const [count] of runs) starts.push((starts.at(-1) ?? 0) + count);
  return (line) => {
    let [low, high] = [0, runs.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((starts[middle + 1] ?? 0) <= line) low = middle + 1;
      else high = middle;
    }
    const [, index = -1, first = 0] = runs[low] ?? [];
    const source = sources[index];
    return source ? { source, line: first + line - (starts[low] ?? 0) } : null;
  };
}

/** Each line that a step wrote: its place in the version, and a key that it has in every version. */
export function* writtenLines({ sources, runs }: Packed): Generator<[line: number, key: string]> {
  let line = 0;
  for (const [count, index = -1, first = 0] of runs) {
    const source = sources[index];
    if (source && "entryId" in source)
      for (let offset = 0; offset < count; offset++) yield [line + offset, `${keyOfSource(source)}:${first + offset}`];
    line += count;
  }
}

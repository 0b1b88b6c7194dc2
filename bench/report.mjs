// Timing, and printing the result as it stands in docs/performance.md.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const median = (samples) => samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)];

/** The median time of `work`, in milliseconds. `prepare` runs before each round, and is not counted. */
export async function timed(rounds, work, prepare) {
  const samples = [];
  for (let round = 0; round < rounds; round++) {
    await prepare?.(round);
    const start = performance.now();
    await work(round);
    samples.push(performance.now() - start);
  }
  return median(samples);
}

export function scratchFolder() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-bench-")));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

const rounded = (value) => (value < 10 ? Number(value.toPrecision(2)) : Math.round(value)).toLocaleString("en");

export const ms = (value) => (value < 1000 ? `${rounded(value)} ms` : `${rounded(value / 1000)} s`);

export function bytes(value) {
  if (value < 1e3) return `${Math.round(value)} B`;
  return value < 1e6 ? `${rounded(value / 1e3)} KB` : `${rounded(value / 1e6)} MB`;
}

export function verdict(value, limit, what) {
  if (!Number.isFinite(value / limit)) return `${what}: not measured`;
  return value <= limit ? `${what}: met` : `${what}: **${Math.ceil((value / limit - 1) * 100)}% over**`;
}

export function printTable(head, rows) {
  const widths = head.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  console.log(`${[head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n")}\n`);
}

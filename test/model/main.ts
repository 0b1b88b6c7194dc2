// Runs a range of seeds, keeps a log from which the run can be continued, and counts what happened.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { closeShells, useShells } from "../support/shells.ts";
import { closeSharedRuntime } from "./offshoot.ts";
import { runSeed, seedsPerOpening, shrink } from "./sequence.ts";
import { worldIn } from "./world.ts";

const usage = `Usage: npm run model -- FIRST-LAST [LOG]   Runs those seeds, but for the ones that LOG has already.
       npm run model -- SEED               Shows one sequence, and shrinks it if it fails.`;

export async function main([seeds = "", logFile]: string[], { scratch, commit }): Promise<number> {
  const range = seeds.match(/^(\d+)(?:-(\d+))?$/);
  if (!range) {
    console.error(usage);
    return 2;
  }
  useShells(scratch);
  const world = worldIn(scratch);
  const [, first, last] = range;
  const hasPassed = await (last
    ? runRange(world, Number(first), Number(last), { logFile, commit })
    : replay(world, Number(first)));
  await closeSharedRuntime();
  await closeShells();
  return hasPassed ? 0 : 1;
}

async function replay(world, seed: number): Promise<boolean> {
  const result = await runSeed(world, seed);
  console.log(describe(`Seed ${seed}`, result));
  if (result.failure) console.log(describe("Shrunk", await shrink(world, result)));
  return !result.failure;
}

async function runRange(world, first: number, last: number, { logFile, commit }): Promise<boolean> {
  const lines = logFile && existsSync(logFile) ? readFileSync(logFile, "utf8").split("\n").slice(0, -1) : [];
  const logged = new Map(lines.map((line) => JSON.parse(line)).map((record) => [record.seed, record]));
  const records = [];
  for (let seed = first; seed <= last; seed++) {
    records.push(logged.get(seed) ?? (await runAndLog(world, seed, { logFile, commit })));
  }
  console.log(summarize(records));
  return records.every(({ outcome }) => outcome === "passed");
}

async function runAndLog(world, seed: number, { logFile, commit }) {
  const result = await runSeed(world, seed);
  const { shared, failure } = result;
  const steps = result.steps.map(({ log, events }) => ({ log, events }));
  const record = { seed, commit, outcome: failure?.rule ?? "passed", detail: failure?.message, shared, steps };
  if (failure) console.log(`${describe(`Seed ${seed}`, result)}Replay and shrink it: npm run model -- ${seed}\n`);
  if (logFile) appendFileSync(logFile, `${JSON.stringify(record)}\n`);
  return record;
}

function describe(title: string, { steps, failure }): string {
  const lines = steps.map(({ log }, index) => `${String(index + 1).padStart(3)}. ${log.join("\n       ")}\n`);
  return `${title}:\n${lines.join("")}${failure ? `FAILED: ${failure.message}` : "Passed."}\n`;
}

/** An opening's steps are counted once, since they are run once. */
function summarize(records): string {
  const counts = new Map<string, number>();
  const count = (name: string) => counts.set(name, (counts.get(name) ?? 0) + 1);
  const openings = new Set<number>();
  for (const { seed, outcome, shared, steps } of records) {
    const opening = Math.floor(seed / seedsPerOpening);
    for (const { events } of steps.slice(openings.has(opening) ? shared : 0)) {
      for (const event of events) count(event);
      for (const event of events) count(`total: ${event.split(":")[0]}`);
    }
    openings.add(opening);
    count(`sequences: ${outcome === "passed" ? outcome : `FAILED, ${outcome}`}`);
    for (const kind of ["crash", "landed"])
      if (steps.some(({ events }) => events.some((event) => event.startsWith(kind)))) count(`sequences with: ${kind}`);
  }
  return [...counts.keys()]
    .sort()
    .map((name) => `${String(counts.get(name)).padStart(7)}  ${name}`)
    .join("\n");
}

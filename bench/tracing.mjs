// What tracing adds to a turn. Each measurement is a process of its own: `node tracing.mjs VARIANT FOLDER`.
import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { createRequire, register } from "node:module";
import { fileURLToPath } from "node:url";
import { median, ms, printTable, scratchFolder, verdict } from "./report.mjs";

const [turns, warmUp, rounds] = [1200, 200, 5];

const moduleOf = (code) => `data:text/javascript,${encodeURIComponent(code)}`;

/** Stands in for all of dist/tracing/, which gives a turn as it would be with no such code. */
const untraced = moduleOf(`
  export const withActiveSpan = (carried) => carried;
  export const traceModelCall = (model, request, call) => call();
  export class RunTracer {
    enter() {} onCallStart() {} onEntry() {} [Symbol.dispose]() {}
    inRun(work) { return work(); }
    inCall(index, work) { return work(); }
  }`);

const variants = {
  "Tracing's code taken out"() {
    const hook = `export const resolve = (specifier, context, next) =>
      next(specifier.includes("../tracing/") ? ${JSON.stringify(untraced)} : specifier, context);`;
    register(moduleOf(hook));
  },
  "No SDK registered"() {},
  async "An SDK registered"() {
    const { BatchSpanProcessor, NodeTracerProvider } = await import("@opentelemetry/sdk-trace-node");
    const discard = { export: (_, done) => done({ code: 0 }), async shutdown() {} };
    new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(discard)] }).register();
  },
};

/** Processor time, since the disk's syncs vary by more than tracing costs. */
async function measure(variant, folder) {
  await variants[variant]();
  const { runTurns } = await import("./contenders/offshoot.mjs");
  const used = [];
  await runTurns(folder, turns, async () => `${used.push(process.cpuUsage())}`);
  const hasApi = Object.keys(createRequire(import.meta.url).cache).some((file) => file.includes("@opentelemetry"));
  assert.equal(hasApi, variant !== "Tracing's code taken out");
  const [from, to] = [used[warmUp - 1], used.at(-1)].map(({ user, system }) => (user + system) / 1000);
  return (to - from) / (turns - warmUp);
}

function compare() {
  const samples = Object.keys(variants).map((variant) => ({ variant, times: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { variant, times } of samples) {
      const folder = scratchFolder();
      times.push(Number(execFileSync(process.execPath, [fileURLToPath(import.meta.url), variant, folder.path])));
      folder.remove();
    }
  }
  const base = median(samples[0].times);
  const rows = samples.map(({ variant, times }, index) => [
    variant,
    ms(median(times)),
    `${(median(times) / base).toFixed(2)}×`,
    index === 1 ? verdict(median(times), base * 1.05, "1.05×") : "",
  ]);
  printTable(["Tracing", "Processor time for a turn", "Ratio", "Target"], rows);
}

const [variant, folder] = process.argv.slice(2);
if (variant) console.log(String(await measure(variant, folder)));
else compare();

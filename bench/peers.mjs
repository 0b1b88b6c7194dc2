// Offshoot beside its peers and a floor, at a usual size and at ten times that.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { bytes, ms, printTable, scratchFolder, timed, verdict } from "./report.mjs";

const contenders = ["offshoot", "pi", "pi-durable", "langgraph", "floor"];
const limitMs = 90_000;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
/** No keys and a home of its own, so that no contender finds settings or a network to use. */
const cleanEnv = (home) => ({ PATH: process.env.PATH, HOME: home, OFFSHOOT_HOME: home, PI_OFFLINE: "1" });

const commandFor = (...args) => [process.execPath, "--no-warnings", here("measure.mjs"), ...args.map(String)];
const run = ([program, ...args], home) =>
  spawnSync(program, args, { env: cleanEnv(home), encoding: "utf8", timeout: limitMs, killSignal: "SIGKILL" });

/** Undefined if it takes too long. */
function measure(contender, work, size, folder, id) {
  const { status, stdout, stderr, error } = run(
    commandFor(contender, work, size, folder, JSON.stringify(id ?? null)),
    folder,
  );
  if (error?.code === "ETIMEDOUT") return undefined;
  if (status !== 0) throw new Error(`${contender} failed at ${work}:\n${stderr}`);
  return JSON.parse(stdout);
}

/** Counted in a run of its own, which strace slows. Undefined without strace. */
function syncsPerTurn(contender, folder, turns = 200) {
  const strace = ["strace", "--follow-forks", "--trace=fsync,fdatasync"];
  const { status, stderr } = run([...strace, ...commandFor(contender, "turns", turns, folder)], folder);
  return status === 0 ? (stderr.match(/sync\(/g)?.length ?? 0) / turns : undefined;
}

/** Of several processes, the one with the median time. */
async function typical(count, measureOnce) {
  const results = [];
  while (results.length < count) results.push(await measureOnce());
  return results.includes(undefined) ? undefined : results.sort((a, b) => a.ms - b.ms)[Math.floor(count / 2)];
}

async function inFolder(use) {
  const { path, remove } = scratchFolder();
  try {
    return await use(path);
  } finally {
    remove();
  }
}

async function measureAll(contender, scale) {
  const count = scale === 1 ? 5 : 1;
  const alone = (work, size) => inFolder((folder) => measure(contender, work, size, folder));
  const stored = await inFolder(async (folder) => {
    const fill = measure(contender, "fill", 10_000 * scale, folder);
    const on = (work) => fill && typical(count, () => measure(contender, work, 10_000 * scale, folder, fill.id));
    return { fill, load: await on("load"), last: await on("last"), fork: await on("fork") };
  });
  return {
    ...stored,
    turns: await typical(count, () => alone("turns", 200 * scale)),
    syncs: { perTurn: scale === 1 ? await inFolder((folder) => syncsPerTurn(contender, folder)) : undefined },
    list: await typical(count, () => alone("list", 1000 * scale)),
  };
}

const withMemory = (result) => `${ms(result.ms)}, ${bytes(result.peakBytes)}`;

async function compare(scale) {
  const all = {};
  for (const contender of contenders) all[contender] = await measureAll(contender, scale);
  const { offshoot: ours, pi, "pi-durable": durable, floor } = all;
  const count = (usual) => (usual * scale).toLocaleString("en");
  const row = (title, work, show, target) => [
    title,
    ...contenders.map((name) => (all[name][work] ? show(all[name][work]) : `over ${limitMs / 1000} s`)),
    target,
  ];
  const against = (work, key, other, factor, what) => verdict(ours[work]?.[key], other[work]?.[key] * factor, what);
  const growth = ({ lateMs, earlyMs }) => lateMs / earlyMs;
  printTable(
    ["Work", "Offshoot", "pi", "pi-durable", "LangGraph", "Floor", "Target"],
    [
      row(
        `A turn, over ${count(200)}`,
        "turns",
        withMemory,
        against("turns", "ms", durable, 0.5, "half of pi-durable"),
      ),
      row(
        "The last turns, to turn 20",
        "turns",
        (it) => `${growth(it).toFixed(1)}×`,
        verdict(growth(ours.turns), 2, "2×"),
      ),
      ...(ours.syncs.perTurn === undefined
        ? []
        : [row("Syncs for each turn", "syncs", (it) => it.perTurn.toFixed(1), "")]),
      row(`Fork ${count(10_000)} messages`, "fork", withMemory, against("fork", "ms", durable, 1, "pi-durable")),
      row("Disk for that fork", "fork", (it) => bytes(it.bytes), verdict(ours.fork.bytes, 2000, "2 KB")),
      row(`Open and load ${count(10_000)}`, "load", withMemory, against("load", "ms", pi, 1.2, "1.2× pi")),
      row("Load the last 200", "last", (it) => (it.ms ? ms(it.ms) : ""), verdict(ours.last.ms, 3, "3 ms")),
      row(`List ${count(1000)} sessions`, "list", withMemory, against("list", "ms", floor, 5, "5× the floor")),
      row("Disk for each message", "fill", (it) => bytes(it.bytes), verdict(ours.fill.bytes, 2500, "2.5 KB")),
    ],
  );
}

async function startUp(folder) {
  const time = (...args) =>
    timed(21, () => {
      const { status, stderr } = spawnSync(process.execPath, args, { cwd: folder, env: cleanEnv(folder) });
      if (status !== 0) throw new Error(`${args.join(" ")} failed:\n${stderr}`);
    });
  const offshoot = here("../dist/cli/main.js");
  const [bare, help, list] = [await time("-e", "0"), await time(offshoot, "--help"), await time(offshoot, "list")];
  const pi = await time(here("node_modules/.bin/pi"), "--help");
  printTable(
    ["Start-up", "Offshoot", "pi", "Bare node", "Target"],
    [
      ["`--help`", ms(help), ms(pi), ms(bare), verdict(help, 2 * bare, "2× node")],
      ["`list`", ms(list), "", ms(bare), verdict(list, 5 * bare, "5× node")],
    ],
  );
}

for (const scale of process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1, 10]) await compare(scale);
await inFolder(startUp);

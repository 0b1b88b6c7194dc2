// Many tests start with the same steps. Those steps are run once, and each test gets a copy of the world that they left.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { createBench } from "./bench.ts";

/**
 * Returns a function that gives a bench as `prepare` left it, with the fields that `prepare` returned. The store holds
 * absolute paths, so every copy is at the same path, and only one can exist at a time.
 */
export function sharedOpening(options, prepare) {
  let saved: Awaited<ReturnType<typeof save>> | undefined;

  async function save() {
    await using bench = await createBench(options);
    const fields = await prepare(bench);
    // Only the pax format keeps fractions of a second. Offshoot makes the large disk reserve again by itself.
    const pack = ["-c", "--format=pax", "--exclude=disk-reserve", "-f", "-", "."];
    const archive = execFileSync("tar", pack, { cwd: bench.root, maxBuffer: Infinity });
    return { root: bench.root, archive, fields, notices: bench.notices };
  }

  return async () => {
    saved ??= await save();
    const { root, archive, fields, notices } = saved;
    mkdirSync(root, { mode: 0o700 });
    execFileSync("tar", ["-xpf", "-"], { cwd: root, input: archive });
    const bench = await createBench({ ...options, existing: root });
    bench.notices.push(...notices);
    return Object.assign(bench, structuredClone(fields));
  };
}

/**
 * An opening with the new session `s`. Without a `script` the session has no folder yet. With one, the script has been
 * run in `bench.folder`, as if by hand.
 */
export function sessionOpening(options) {
  const created = sharedOpening(options, async (bench) => void (await bench.create("s")));
  const written = sharedOpening(options, async (bench) => ({ folder: await bench.edited("s", "true") }));
  return async (script?: string) => {
    if (script === undefined) return created();
    const bench = await written();
    bench.sh(script, bench.folder);
    return bench;
  };
}

/** The same in the default repository, which has the one file `a`. */
export const withSession = sessionOpening({});

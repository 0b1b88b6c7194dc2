import { formatBytes, listSome, plural } from "../../core/text/text.ts";
import type { SandboxRuntime } from "../system/runtime.ts";

export interface Workload {
  readonly files: number;
  readonly bytes: number;
}

export const workloadOf = <Item>(items: readonly Item[], bytesOf: (item: Item) => number): Workload => ({
  files: items.length,
  bytes: items.reduce((sum, item) => sum + bytesOf(item), 0),
});

/** The wait between two reports starts at the first and doubles up to the second, so that long work prints few lines. */
const intervalsMs = [2000, 16_000] as const;
/** A file costs about as much time as this many bytes do. */
const bytesPerFile = 32 * 1024;
const minReportedBytes = 256 * 1024 * 1024;

const effortOf = ({ files, bytes }: Workload) => bytes + files * bytesPerFile;

/** Announces work that is large enough to be waited for, and gives a function to call as parts of it are done. */
export function reportProgress(
  runtime: Pick<SandboxRuntime, "caller">,
  verb: "Storing" | "Writing",
  names: readonly string[],
  total: Workload,
): (done: Workload) => void {
  if (effortOf(total) < minReportedBytes) return () => {};
  const what = `${verb} ${listSome(names, 3)}`;
  runtime.caller.progress(`${what}: ${plural(total.files, "file")}, ${formatBytes(total.bytes)}.`);
  let [effort, reportedAt, intervalMs]: [number, number, number] = [0, Date.now(), intervalsMs[0]];
  return (done) => {
    effort += effortOf(done);
    if (Date.now() - reportedAt < intervalMs || effort >= effortOf(total)) return;
    [reportedAt, intervalMs] = [Date.now(), Math.min(2 * intervalMs, intervalsMs[1])];
    runtime.caller.progress(`${what}: ${Math.floor((100 * effort) / effortOf(total))}%`);
  };
}

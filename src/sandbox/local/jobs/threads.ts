// A pool of threads for the whole process. They start at first need, end when idle, and never keep the process alive.
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { packagePath } from "../../../package.ts";
import { type JobInput, type JobName, type JobOutput, type JobReply, runOnThisThread } from "./jobs.ts";

/** More would only wait for the file system's own locks. */
export const threadCount = Math.min(4, availableParallelism());
const idleMs = 60_000;

const idle = new Map<Worker, NodeJS.Timeout>();
const waiting: (() => void)[] = [];
let busy = 0;

/** Starting a thread takes about 40 ms, so a job that is `small` runs on this one. */
export async function runJob<Name extends JobName>(
  name: Name,
  input: JobInput<Name>,
  { small }: { small: boolean },
): Promise<JobOutput<Name>> {
  if (small) return runOnThisThread(name, input);
  while (busy >= threadCount) await new Promise<void>((resolve) => waiting.push(resolve));
  busy += 1;
  try {
    const worker = takeWorker();
    worker.postMessage({ name, input });
    const [reply] = (await once(worker, "message")) as [JobReply<JobOutput<Name>>];
    giveBack(worker);
    if ("output" in reply) return reply.output;
    throw Object.assign(new Error(reply.message), { code: reply.code });
  } finally {
    busy -= 1;
    waiting.shift()?.();
  }
}

function takeWorker(): Worker {
  for (const [worker, timer] of idle) {
    clearTimeout(timer);
    idle.delete(worker);
    worker.ref();
    return worker;
  }
  // The flags and preloads of a program that embeds us are not meant for our threads. Nor may a thread that ends
  // close the descriptors that `openToRead` has kept.
  const options = { execArgv: [], env: {}, trackUnmanagedFds: false, resourceLimits: { maxYoungGenerationSizeMb: 4 } };
  return new Worker(packagePath("dist/sandbox/local/jobs/worker.js"), options);
}

function giveBack(worker: Worker): void {
  const end = () => {
    idle.delete(worker);
    void worker.terminate();
  };
  worker.unref();
  idle.set(worker, setTimeout(end, idleMs).unref());
}

/** Runs `work` on each item, enough at a time to keep the threads busy. After a failure it waits for those under way. */
export async function inParallel<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.toReversed();
  const drain = async () => {
    try {
      while (queue.length > 0) await work(queue.pop() as Item);
    } finally {
      queue.length = 0;
    }
  };
  const ends = await Promise.allSettled(Array.from({ length: threadCount + 1 }, drain));
  for (const end of ends) if (end.status === "rejected") throw end.reason;
}

/** `items` in batches that each keep a thread busy for some tens of milliseconds. */
export function batchesOf<Item>(items: readonly Item[], bytesOf: (item: Item) => number): Item[][] {
  const batches: Item[][] = [];
  let cost = Infinity;
  for (const item of items) {
    if (cost > 16 * 1024 * 1024) {
      batches.push([]);
      cost = 0;
    }
    batches.at(-1)?.push(item);
    cost += bytesOf(item) + 32 * 1024;
  }
  return batches;
}

/** Whether that much is quicker done than handed to a thread. */
export const isSmallJob = ({ files, bytes }: { files: number; bytes: number }): boolean =>
  files <= 500 && bytes <= 32 * 1024 * 1024;

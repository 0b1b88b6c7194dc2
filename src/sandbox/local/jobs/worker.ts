// The entry point of a thread that runs jobs.
import { parentPort } from "node:worker_threads";
import { messageOf, systemCode } from "../../../core/errors.ts";
import { type JobInput, type JobName, runOnThisThread } from "./jobs.ts";

parentPort?.on("message", ({ name, input }: { name: JobName; input: JobInput<JobName> }) => {
  try {
    parentPort?.postMessage({ output: runOnThisThread(name, input) });
  } catch (error) {
    parentPort?.postMessage({ message: messageOf(error), code: systemCode(error) });
  }
});

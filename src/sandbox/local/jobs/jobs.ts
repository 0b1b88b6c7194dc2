import { listFolders } from "./list.ts";
import { readFiles } from "./read.ts";
import { writeFiles } from "./write.ts";

/** The blocking work on local files. Each takes and gives plain data, so it can run on any thread. */
export const jobs = { list: listFolders, read: readFiles, write: writeFiles };

export type JobName = keyof typeof jobs;
export type JobInput<Name extends JobName> = Parameters<(typeof jobs)[Name]>[0];
export type JobOutput<Name extends JobName> = ReturnType<(typeof jobs)[Name]>;

/** An error does not keep its code when it crosses threads, so it is sent as data. */
export type JobReply<Output> = { readonly output: Output } | { readonly message: string; readonly code?: string };

export function runOnThisThread<Name extends JobName>(name: Name, input: JobInput<Name>): JobOutput<Name> {
  return (jobs[name] as (input: JobInput<Name>) => JobOutput<Name>)(input);
}

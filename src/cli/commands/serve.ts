import { badInput } from "../../core/errors.ts";
import { startServer } from "../../http/server/server.ts";
import { graceMsOf } from "../../library/options.ts";
import type { Cli } from "../cli.ts";

export interface ServeOptions {
  readonly port: string;
  readonly host?: string;
  readonly allowHost?: readonly string[];
  readonly agents?: readonly string[];
  readonly maxRuns?: number;
  readonly grace?: number;
}

export async function serve(cli: Cli, { port, host, allowHost, agents, maxRuns, grace }: ServeOptions): Promise<void> {
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535)
    throw badInput("--port takes a number up to 65535.", "0 picks one that is free.");
  // An empty host, from a variable that is not set, would mean every address.
  if (host?.trim() === "") throw badInput("--host is empty.", "Leave it out for loopback.");
  const graceMs = grace === undefined ? undefined : graceMsOf(grace);
  const log = (event: string, fields?: object) =>
    cli.err.json({ time: new Date().toISOString(), event, ...fields }, { compact: true });
  const signalled = new Promise<string>((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, resolve);
  });
  const options = { port: Number(port), host, allowHosts: allowHost, agentFolders: agents, maxRuns, log };
  const { url, link, drain } = await startServer({ ...cli.options, ...options });
  cli.result({ url, link }, (out) => {
    out.line(`Offshoot is serving at ${url}. This link signs you in:\n`);
    out.line(`  ${out.paint("cyan", link)}\n`);
  });
  log("stopping", { signal: await signalled });
  await drain(graceMs);
  await cli.flushTraces();
  // Closing the store would stop the runs. Leaving them is what lets the next server resume them.
  process.exit(0);
}

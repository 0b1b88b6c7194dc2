import { once, setMaxListeners } from "node:events";
import { createServer, type Server as NodeServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import type { RuntimeOptions } from "../../app/open-runtime.ts";
import { Scope } from "../../app/scope.ts";
import { badInput, busy, messageOf, systemCode, toFailure } from "../../core/errors.ts";
import { SessionQueue } from "../../runs/queue.ts";
import { shutDownAfterCrashes } from "../../sessions/lifecycle/after-crash.ts";
import { watchPullRequests } from "../../sessions/pull-requests/watch.ts";
import { serverResource } from "../../store/coordination/resources.ts";
import { automate } from "../../tasks/automation.ts";
import { AgentCatalog } from "../agents/catalog.ts";
import { resumeInterruptedRaces } from "../races/background.ts";
import type { Server } from "../routing/route.ts";
import { Access, bracketed, tokenOf } from "./access.ts";
import { createApp } from "./app.ts";
import { BackgroundRuns, type Log } from "./background-runs.ts";

export interface ServerOptions extends Pick<RuntimeOptions, "env" | "cwd"> {
  /** 0 for any that is free. */
  readonly port: number;
  readonly host?: string;
  readonly allowHosts?: readonly string[];
  readonly agentFolders?: readonly string[];
  readonly maxRuns?: number;
  readonly log: Log;
}

/** Disposing of a server stops its runs, as closing the library does. */
export interface RunningServer extends AsyncDisposable {
  readonly url: string;
  readonly token: string;
  /** Opening this link signs a browser in. */
  readonly link: string;
  readonly scope: Scope;
  /**
   * Takes no more work, and finishes the requests in flight. The process can then end, and the next resumes its runs.
   * With `graceMs`, each run has so long to finish its step.
   */
  drain(graceMs?: number): Promise<void>;
}

const defaultMaxRuns = 256;
const resumeEveryMs = 5000;
const drainMs = 10_000;

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { env, cwd, host = "127.0.0.1", allowHosts = [], agentFolders = [], maxRuns = defaultMaxRuns, log } = options;
  const notify = (text: string) => log("notice", { text });
  const agents = await AgentCatalog.load(
    agentFolders.map((folder) => resolve(cwd, folder)),
    notify,
  );
  const findAgent = (id: string) => agents.find(scope.runtime.store.db, id);
  const scope: Scope = await Scope.open({ env, cwd, notify, server: { findAgent } });

  const stop = new AbortController();
  const stopping = stop.signal;
  setMaxListeners(0, stopping); // Every stream listens.
  const background = new BackgroundRuns(scope, new SessionQueue(maxRuns, stopping), log);
  const inFlight = new Set<Promise<unknown>>();
  const server: Server = {
    scope,
    background,
    agents,
    stopping,
    admit(work) {
      const working = scope.run(() => work());
      const done: Promise<unknown> = working.catch(() => {}).then(() => inFlight.delete(done));
      inFlight.add(done);
      return working;
    },
  };
  // The timeout is longer than clients' and proxies', or a connection could be closed just as a request is sent on it.
  const listener = createServer({ keepAliveTimeout: 125_000 });

  async function drain(graceMs?: number): Promise<void> {
    stop.abort();
    listener.close();
    const suspending = graceMs === undefined ? undefined : scope.runtime.runs.suspend(graceMs);
    await Promise.race([Promise.all(inFlight), sleep(drainMs, undefined, { ref: false })]);
    await suspending;
    await background.resetCrashCounts();
    await sleep(0); // The last replies are written in this turn of the event loop.
    listener.closeAllConnections();
  }
  async function close(): Promise<void> {
    stop.abort();
    listener.close().closeAllConnections();
    await scope.close();
  }

  try {
    const token = tokenOf(scope.runtime);
    const app = createApp(server, new Access(token, { host, allowHosts }), log);
    listener.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
    const { leases } = scope.runtime.store;
    await leases.tryAcquire(serverResource(leases.holderId)); // Held until the process ends.
    const port = await listen(listener, options.port, host);
    await shutDownAfterCrashes(scope.runtime);
    await resumeInterrupted(server);
    void keepResuming(server);
    void scope.track(automate(scope.runtime, stopping, background.options));
    void scope.track(watchPullRequests(scope.runtime, stopping));

    const url = `http://${host === "0.0.0.0" || host === "::" ? "localhost" : bracketed(host)}:${port}`;
    return {
      url,
      token,
      link: `${url}/?token=${encodeURIComponent(token)}`,
      scope,
      drain,
      [Symbol.asyncDispose]: close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

async function resumeInterrupted(server: Server): Promise<void> {
  await server.background.resumeInterrupted();
  await resumeInterruptedRaces(server);
}

/** Another server on the same store may die at any time. */
async function keepResuming(server: Server): Promise<void> {
  const { scope, stopping } = server;
  while (await sleep(resumeEveryMs, true, { signal: stopping }).catch(() => false))
    await scope
      .run(() => resumeInterrupted(server))
      .catch((error) => scope.runtime.caller.notify(toFailure(error).message));
}

async function listen(listener: NodeServer, port: number, host: string): Promise<number> {
  try {
    await once(listener.listen({ port, host, backlog: 4096 }), "listening");
    return (listener.address() as AddressInfo).port;
  } catch (cause) {
    const code = systemCode(cause);
    if (code === "EADDRINUSE") {
      const hint = "Another 'offshoot serve' may be running. Use that one, or choose another port with --port.";
      throw busy(`Port ${port} is in use.`, hint, { cause });
    }
    const hint = code === "EACCES" ? "Choose a port over 1023 with --port." : "Give --host an address of this machine.";
    throw badInput(`Cannot listen on ${host}, port ${port}: ${code ?? messageOf(cause)}.`, hint);
  }
}

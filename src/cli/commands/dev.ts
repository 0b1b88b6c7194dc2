import { setTimeout as sleep } from "node:timers/promises";
import { OffshootError, toFailure } from "../../core/errors.ts";
import { printable } from "../../core/text/text.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { listServices, type ServiceView, startService } from "../../sessions/services/services.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Cli } from "../cli.ts";
import { printTable } from "../print/layout.ts";

const watchEveryMs = 500;

interface Served {
  readonly session: SessionRecord;
  readonly service: ServiceView;
}

export async function dev(cli: Cli, names: readonly string[], { timeout }: { timeout?: number }): Promise<void> {
  const sessions = new Map<string, SessionRecord>();
  for (const name of names) await cli.find(name).then(([, session]) => sessions.set(session.id, session));
  const runtime = await cli.open();
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());

  // One at a time, since servers that ignore $PORT look for a free one, and would otherwise find the same.
  const served: Served[] = [];
  for (const session of sessions.values()) {
    try {
      const options = { timeoutMs: timeout && timeout * 1000 };
      served.push({ session, service: await startService(runtime, session, options, stop.signal) });
    } catch (error) {
      if (stop.signal.aborted) return;
      throw naming(session, error);
    }
  }
  const listed = served.map(({ session, service: { port, url, previewUrl } }) => ({
    session: session.name,
    port,
    url,
    previewUrl,
  }));
  cli.result(listed, (out) => {
    printTable(
      out,
      listed.map(({ session, url }) => [out.paint("bold", printable(session)), out.paint("cyan", url)]),
    );
    cli.err.line("Press Ctrl-C to stop.");
  });
  await Promise.all(served.map((each) => watch(cli, runtime, each, stop.signal)));
}

function naming({ name }: SessionRecord, error: unknown): unknown {
  if (!(error instanceof OffshootError) || error.code !== "service_failed") return error;
  return new OffshootError(error.code, `${name}: ${error.message}`, error.hint);
}

/** Reports what becomes of the service, until it is ended. */
async function watch(cli: Cli, runtime: Runtime, { session, service }: Served, signal: AbortSignal): Promise<void> {
  for (let last = service; await sleep(watchEveryMs, true, { signal }).catch(() => false); ) {
    const services = await listServices(runtime, session).catch(unlessRemoved);
    const now = services.find(({ name }) => name === service.name);
    if (!now) return cli.notice(`The server of ${session.name} has been ended.`);
    if (now.status === "starting" || (now.status === last.status && now.url === last.url)) continue;
    cli.notice(`${session.name}: ${now.error?.message ?? `The server is back, at ${now.url}`}`);
    last = now;
  }
}

function unlessRemoved(error: unknown): [] {
  if (toFailure(error).code === "not_found") return [];
  throw error;
}

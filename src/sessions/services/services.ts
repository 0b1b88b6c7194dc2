// Servers that run in a session's folder for as long as they are wanted, such as the preview of an app.
import { setTimeout as sleep } from "node:timers/promises";
import { loadConfig } from "../../agents/config.ts";
import { onAbort } from "../../core/async/abort.ts";
import { disposeOnError, ScopeStack } from "../../core/async/scope-stack.ts";
import { badInput, busy, conflict, type Failure, failureFor, noSuch, refused } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { clip } from "../../core/text/text.ts";
import { endOfLog } from "../../exec/commands/recover.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { endServices, pollMs, untilSettled } from "../../sandbox/services/control.ts";
import { readServices, ServiceFiles, type ServiceRecord, serviceIdOf } from "../../sandbox/services/records.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";
import { type OwnedService, ServiceOwner } from "./owner.ts";
import { leasePort } from "./port.ts";

const defaultTimeoutMs = 30_000;
const maxTimeoutMs = 3_600_000;
const maxCommandChars = 100_000;
/** How long the owner of a service that has been ended gets to release its name. */
const releaseWaitMs = 15_000;

export interface ServiceOptions {
  /** By default `dev`. */
  readonly name?: string;
  /** A shell command, which gets `$PORT`. By default the config's `dev`. */
  readonly command?: string;
  /** How long it has to start listening. */
  readonly timeoutMs?: number;
}

export interface ServiceView extends Pick<ServiceRecord, "name" | "command" | "status" | "port" | "listeningSince"> {
  /** For a program on this machine. */
  readonly url: string;
  /** For a browser on this machine. Its host is the service's own, so it gets no cookie of any other page. */
  readonly previewUrl: string;
  /** Why its status is `failed`. */
  readonly error?: Failure;
}

interface DevCommand {
  readonly command: string | null;
  /** The path of the repository's config, if that is not used because it is not trusted. */
  readonly untrusted: string | null;
}

/** Resolves once the service listens. If it is running already, in any process on this machine, that one is given. */
export async function startService(
  runtime: Runtime,
  session: SessionRecord,
  { name = "dev", command: given, timeoutMs = defaultTimeoutMs }: ServiceOptions,
  signal?: AbortSignal,
): Promise<ServiceView> {
  checkOptions({ name, command: given, timeoutMs });
  if (session.settings.network === false) {
    const hint = phrase`Allow the network with ${option("network")}.`;
    throw refused(`${session.name} is cut off from the network, so nothing could reach its service.`, hint);
  }
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  const files = new ServiceFiles(sandbox, serviceIdOf(name));
  const command = given ?? (await files.read())?.command ?? (await devCommandOf(sandbox));

  for (let deadline = Date.now() + releaseWaitMs; Date.now() < deadline; await sleep(pollMs, undefined, { signal })) {
    const wanted = { name, command, timeoutMs, files, sessionId: session.id };
    const wasOwned = await files.read();
    const found = (await startIfFree(runtime, sandbox, wanted, signal)) ?? (await untilSettled(files, signal));
    if (found?.status === "starting") break;
    if (found?.status === "running" && found.command === command) return viewOf(sandbox, found);
    if (found?.status === "running") {
      const message = `${session.name} already has a service '${name}', which runs: ${clip(found.command, 200)}`;
      throw conflict(message, "Stop that one first, or choose another name.");
    }
    if (found) await endServices(sandbox, [files]);
    // Waiting for another caller's attempt does not count.
    if (wasOwned) deadline = Date.now() + releaseWaitMs;
  }
  const holder = await runtime.store.leases.holderOf(files.resource);
  const message = `The service '${name}' belongs to ${holder ? `process ${holder.pid}` : "another process"}, which does not answer.`;
  throw busy(message, "If it is suspended, bring it back or kill it.");
}

/** Undefined if the name has an owner. */
async function startIfFree(
  runtime: Runtime,
  { record }: Sandbox,
  wanted: Omit<OwnedService, "sandbox" | "port">,
  signal: AbortSignal | undefined,
): Promise<ServiceRecord | undefined> {
  if (await runtime.store.leases.holderOf(wanted.files.resource)) return undefined;
  const sandbox = await readySandbox(runtime, record.id, signal);
  const lease = await runtime.store.leases.tryAcquire(wanted.files.resource);
  if (!lease) return undefined;
  const leases = new ScopeStack();
  leases.use(lease);
  // What a killed owner has left must not be taken for this service.
  const { port } = await disposeOnError(leases, async () => {
    if (wanted.files.isWanted) await endServices(sandbox, [wanted.files]);
    return leases.use(await leasePort(sandbox, wanted.name));
  });
  const owner = new ServiceOwner({ ...wanted, sandbox, port }, leases);
  runtime.serviceOwners.add(owner);
  void owner.ended.then(() => runtime.serviceOwners.delete(owner));
  using _ = onAbort(signal, () => void owner[Symbol.asyncDispose]());
  return await owner.started;
}

export async function listServices(runtime: SandboxRuntime, { sandboxId }: SessionRecord): Promise<ServiceView[]> {
  if (!sandboxId) return [];
  const sandbox = await openSandbox(runtime, sandboxId);
  return (await readServices(sandbox)).map((service) => viewOf(sandbox, service));
}

/** What a service runs when it is given no command. */
export const findDevCommand = async (runtime: SandboxRuntime, session: SessionRecord): Promise<DevCommand> =>
  configuredDev(await openSandbox(runtime, sandboxIdOf(session)));

/** Resolves when its processes are gone. It does nothing if there is no such service. */
export async function stopService(runtime: SandboxRuntime, session: SessionRecord, name: string): Promise<void> {
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  await endServices(sandbox, [new ServiceFiles(sandbox, serviceIdOf(name))]);
}

/** The end of what the service has printed since it was last started, with secrets masked. */
export async function serviceOutput(runtime: SandboxRuntime, session: SessionRecord, name: string): Promise<string> {
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  const files = new ServiceFiles(sandbox, serviceIdOf(name));
  if (await files.read()) return endOfLog(sandbox.outputFolder, files.id);
  throw noSuch("service", name, "Start it first. A service ends with the process that started it.", session.name);
}

function checkOptions({ name, command, timeoutMs }: Record<keyof ServiceOptions, unknown>): void {
  if (typeof name !== "string" || !/^\w[\w.-]{0,63}$/.test(name))
    throw badInput(
      `A service cannot be named '${clip(String(name), 80)}'.`,
      "Use up to 64 letters, digits, dots, dashes and underscores, such as 'web'.",
    );
  const isCommand = typeof command === "string" && command.trim() && command.length <= maxCommandChars;
  if (command !== undefined && (!isCommand || command.includes("\0")))
    throw badInput(
      "The service's command is not text, is empty or too long, or holds a NUL character.",
      "Give one such as 'vite --port=$PORT'.",
    );
  if (typeof timeoutMs !== "number" || !(timeoutMs > 0 && timeoutMs <= maxTimeoutMs))
    throw badInput("The service's time limit is not valid.", "Give one above 0, and up to an hour.");
}

/** It is read from the user's checkout, where they trusted it, and never from the sandbox. */
async function configuredDev({ runtime, main }: Sandbox): Promise<DevCommand> {
  const { config, untrusted } = await loadConfig({ home: runtime.home, repository: main.record.repository.path });
  return { command: config.dev?.trim() ? config.dev : null, untrusted: untrusted ?? null };
}

async function devCommandOf(sandbox: Sandbox): Promise<string> {
  const { command, untrusted } = await configuredDev(sandbox);
  if (command) return command;
  const hint = untrusted
    ? phrase`${untrusted} is not used until you read it and run ${action("trust")}.`
    : phrase`Set one in .offshoot/config.yaml, such as 'dev: npm run dev -- --port=$PORT', and run ${action("trust")}.`;
  throw badInput("There is no 'dev' command to start the project's server with.", hint);
}

function viewOf(
  { runtime, record }: Sandbox,
  { name, command, status, host, port, listeningSince, error }: ServiceRecord,
): ServiceView {
  // Cookies ignore ports. Browsers take every name under `localhost` for loopback, and each for a site of its own.
  const ownHost = `${
    name
      .toLowerCase()
      .replace(/[^a-z0-9]/g, "")
      .slice(0, 20) || "service"
  }-${record.id.slice(0, 12)}.localhost`;
  const url = `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
  const previewUrl = `http://${ownHost}:${port}`;
  return {
    name,
    command,
    status,
    port,
    url,
    previewUrl,
    listeningSince,
    ...(error && { error: failureFor(runtime.caller, error) }),
  };
}

// Finds out where a service that has just been started listens, or why it does not.
import { setTimeout as sleep } from "node:timers/promises";
import { OffshootError } from "../../core/errors.ts";
import { wellFormed } from "../../core/text/text.ts";
import type { Command } from "../../exec/commands/command.ts";
import { acceptsConnections, listenerOn } from "../../exec/processes/ports.ts";
import { pollMs } from "../../sandbox/services/control.ts";
import type { ServiceRecord } from "../../sandbox/services/records.ts";

/** A server may open a debugger's or a worker's port first, so another port is taken only if `$PORT` does not follow. */
const otherPortGraceMs = 2000;
/** Looking for other ports reads all of /proc. */
const otherPortPollMs = 250;
const quotedChars = 2000;

type Address = Pick<ServiceRecord, "host" | "port">;

/** Resolves to undefined as soon as `isInterrupted`. `service.port` is what the command was given as `$PORT`. */
export async function untilListening(
  command: Command,
  service: ServiceRecord,
  isInterrupted: () => boolean,
): Promise<Address | undefined> {
  let failure: unknown;
  void failureOf(command, service.name).then((error) => (failure = error));
  const deadline = Date.now() + service.timeoutMs;
  const other = new OtherPort(command);
  for (; !isInterrupted(); await sleep(pollMs)) {
    if (failure) throw failure;
    const address = (await addressOf(service.port)) ?? (await other.address());
    if (address) return address;
    if (Date.now() > deadline) throw neverListened(command, service);
  }
  return undefined;
}

/** Resolves when the shell has failed, or none of the command is left. One that succeeds may have left a daemon. */
export async function failureOf(command: Command, name: string): Promise<unknown> {
  try {
    const code = await command.exited;
    if (code === 0) await command.gone();
    const hint = "Fix what it reports. It must keep running, and listen on $PORT.";
    return serviceFailed(command, `The service '${name}' exited with code ${code}.`, hint);
  } catch (error) {
    return error;
  }
}

/** `localhost` is preferred, since it is the address that servers print, and that their apps' settings allow. */
async function addressOf(port: number): Promise<Address | undefined> {
  const address = await listenerOn(port);
  if (!address) return undefined;
  return { port, host: (await acceptsConnections("localhost", port)) ? "localhost" : address };
}

/** The port of a server that ignores `$PORT`, as Vite does: one that its processes listen on, and its output names. */
class OtherPort {
  readonly #command: Command;
  #lookedAt = Date.now();
  #found: { port: number; at: number } | undefined;

  constructor(command: Command) {
    this.#command = command;
  }

  async address(): Promise<Address | undefined> {
    if (Date.now() < this.#lookedAt + otherPortPollMs) return undefined;
    this.#lookedAt = Date.now();
    const own = this.#command.listeningPorts();
    // Node's inspector names its port in a ws:// address.
    const named = this.#command
      .output()
      .output.replace(/\bws:\/\/\S+/g, "")
      .match(/\b\d{2,5}\b/g);
    const port = named?.map(Number).find((each) => own.includes(each));
    if (port !== this.#found?.port) this.#found = port ? { port, at: Date.now() } : undefined;
    return this.#found && Date.now() >= this.#found.at + otherPortGraceMs ? addressOf(this.#found.port) : undefined;
  }
}

function neverListened(command: Command, { name, port, timeoutMs }: ServiceRecord): OffshootError {
  const others = command.listeningPorts();
  const message = `The service '${name}' did not listen on localhost:${port} within ${timeoutMs / 1000} s.`;
  const hint =
    others.length > 0
      ? `It has opened port ${others.join(" and ")}. Have it listen on $PORT, at 127.0.0.1.`
      : "Have it listen on $PORT, as in 'vite --port=$PORT'. If it is only slow to start, give it a longer time limit.";
  return serviceFailed(command, message, hint);
}

function serviceFailed(command: Command, what: string, hint: string): OffshootError {
  const output = wellFormed(command.output().output.trim().slice(-quotedChars));
  return new OffshootError(
    "service_failed",
    `${what} ${output ? `Its last output:\n${output}` : "It printed nothing."}`,
    hint,
  );
}

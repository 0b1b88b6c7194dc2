import { mkdirSync, rmSync } from "node:fs";
import { ScopeStack } from "../../core/async/scope-stack.ts";
import { Wakeup } from "../../core/async/wakeup.ts";
import { refused, toFailure } from "../../core/errors.ts";
import { Command } from "../../exec/commands/command.ts";
import { commandFiles } from "../../exec/commands/files.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { agentShell } from "../../sandbox/folders/commands/shell.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { endServices } from "../../sandbox/services/control.ts";
import { isCutOff } from "../../sandbox/services/network.ts";
import type { ServiceFiles, ServiceRecord } from "../../sandbox/services/records.ts";
import { servicesTopic, sessionTopic } from "../../store/coordination/changes.ts";
import { FolderFollower } from "./follow.ts";
import { failureOf, untilListening } from "./listening.ts";

export interface OwnedService extends Pick<ServiceRecord, "name" | "command" | "timeoutMs" | "port"> {
  /** Its folder must be ready. */
  readonly sandbox: Sandbox;
  readonly sessionId: string;
  readonly files: ServiceFiles;
}

/** Keeps one service up in this process, and starts it again when asked to, until it is ended or disposed of. */
export class ServiceOwner implements AsyncDisposable {
  /** Resolves when the service first listens. If it rejects, nothing of the service is left. */
  readonly started: Promise<ServiceRecord>;
  readonly ended: Promise<void>;
  readonly #service: OwnedService;
  readonly #disposal = new AbortController();
  readonly #wakeup = new Wakeup();
  #record: ServiceRecord;
  #command: Command | undefined;
  #hasListened = false;

  /** `leases` are the service's and its port's, which are released at its end. */
  constructor(service: OwnedService, leases: AsyncDisposable) {
    const { name, command, timeoutMs, port } = service;
    this.#service = service;
    const { holderId } = service.sandbox.runtime.store.leases;
    this.#record = { name, command, holderId, timeoutMs, port, host: "localhost", status: "starting" };
    let keeping = Promise.resolve();
    this.started = new Promise((resolve, reject) => {
      const stopped = () => refused(`The service '${name}' was stopped before it listened.`, "Start it again.");
      const report = (error: unknown) =>
        service.sandbox.runtime.caller.notify(`The service '${name}' has ended: ${toFailure(error).message}`);
      keeping = this.#keep(leases, resolve).then(
        () => reject(stopped()),
        (error: unknown) => (this.#hasListened ? report(error) : reject(error)),
      );
    });
    this.ended = keeping;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposal.abort();
    await this.ended;
  }

  get #isOver(): boolean {
    return this.#disposal.signal.aborted || !this.#service.files.isWanted;
  }

  readonly #isInterrupted = (): boolean => this.#isOver || this.#service.files.mustRestart;

  async #keep(leases: AsyncDisposable, onListening: (record: ServiceRecord) => void): Promise<void> {
    const { sandbox, sessionId, files } = this.#service;
    const { store } = sandbox.runtime;
    await using scope = new ScopeStack();
    scope.use(leases);
    scope.use({ [Symbol.asyncDispose]: () => this.#clear() });
    scope.use(store.changes.subscribe(servicesTopic(sandbox.record.id), this.#wakeup.wake));
    if (store.isShared) scope.use(store.changes.subscribe(sessionTopic(sessionId), this.#wakeup.wake));
    const follower = store.isShared ? new FolderFollower(this.#service) : undefined;
    mkdirSync(files.folder, { recursive: true });
    rmSync(files.restartRequest, { force: true });
    this.#update({});

    for (let isFirst = true; !this.#isOver; isFirst = false) {
      try {
        // The first start takes no lock, which a long command may hold, or the very tool that asks for the service.
        await (isFirst ? this.#launch(sandbox) : this.#relaunch());
        await this.#serve(onListening, follower);
      } catch (error) {
        if (this.#isOver) return;
        if (!this.#hasListened) throw error;
        await this.#command?.end("terminate");
        this.#update({ status: "failed", error: toFailure(error) });
        // Other files may work, so the service is started again at the next restore.
        await this.#waitUntil(this.#isInterrupted, follower);
      }
      await this.#command?.end("terminate");
    }
  }

  async #launch(sandbox: Sandbox): Promise<void> {
    const { command, port, files, sessionId } = this.#service;
    if (await isCutOff(sandbox.runtime.store.db, sessionId)) return endServices(sandbox, [files]);
    const shell = await agentShell(sandbox, { network: true });
    // Many servers take their address from HOST, and would otherwise be open to the whole network.
    const redirected = { ...shell.redirected, HOST: "127.0.0.1" };
    if (!this.#isOver)
      this.#command = new Command({ ...shell, port, redirected }, command, { id: files.id, isService: true });
  }

  /** Whoever paused the service holds the lock until the files are in place. */
  async #relaunch(): Promise<void> {
    const { sandbox, files } = this.#service;
    const { signal } = this.#disposal;
    this.#update({ status: "starting", error: undefined });
    await using lock = await lockSandbox(sandbox.runtime, sandbox.record.id, signal).finally(() =>
      rmSync(files.restartRequest, { force: true }),
    );
    if (this.#isOver) return;
    await ensureFolder(lock, signal);
    await this.#launch(lock.sandbox);
  }

  /** Returns when the service is interrupted, and throws when it fails by itself. */
  async #serve(onListening: (record: ServiceRecord) => void, follower: FolderFollower | undefined): Promise<void> {
    const { name, port } = this.#service;
    const command = this.#command;
    const address = command && (await untilListening(command, { ...this.#record, port }, this.#isInterrupted));
    if (!address) return;
    this.#update({ status: "running", listeningSince: Date.now(), ...address });
    this.#hasListened = true;
    onListening(this.#record);
    let failure: unknown;
    void failureOf(command, name).then((error) => {
      failure = error;
      this.#wakeup.wake();
    });
    await this.#waitUntil(() => Boolean(failure) || this.#isInterrupted(), follower);
    if (!this.#isInterrupted()) throw failure;
  }

  async #waitUntil(isDone: () => boolean, follower: FolderFollower | undefined): Promise<void> {
    const { signal } = this.#disposal;
    while (!isDone()) {
      await this.#wakeup.wait({ signal });
      if (!isDone()) await follower?.catchUp(signal);
    }
  }

  #update(changes: Partial<ServiceRecord>): void {
    this.#record = { ...this.#record, ...changes };
    this.#service.files.write(this.#record);
  }

  async #clear(): Promise<void> {
    const { sandbox, files } = this.#service;
    await this.#command?.end("terminate");
    rmSync(commandFiles(sandbox.outputFolder, files.id).log, { force: true });
    rmSync(files.folder, { recursive: true, force: true });
  }
}

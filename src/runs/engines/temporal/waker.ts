import type { Client, Connection } from "@temporalio/client";
import { messageOf, unsupported } from "../../../core/errors.ts";
import { storeId } from "../../../store/coordination/runners.ts";
import type { Store } from "../../../store/store.ts";
import { sharedQueue, wakeSignal, workflowIdOf, workflowType } from "./protocol.ts";
import { notInstalled, type TemporalSettings } from "./settings.ts";

const checkMs = 3000;

/** Offshoot's Temporal client, which only wakes workflows. */
export class Waker implements AsyncDisposable {
  readonly #store: Store;
  readonly #connection: Connection;
  readonly #client: Client;
  readonly #taskQueue: string;
  readonly #pending = new Set<Promise<unknown>>();

  private constructor(store: Store, connection: Connection, client: Client, taskQueue: string) {
    this.#store = store;
    this.#connection = connection;
    this.#client = client;
    this.#taskQueue = taskQueue;
  }

  /** The connection is made at the first wake-up. */
  static async open(store: Store, { namespace, connection: options }: TemporalSettings): Promise<Waker> {
    const { Client, Connection } = await import("@temporalio/client").catch(notInstalled);
    const taskQueue = sharedQueue(await storeId(store.db));
    // By default gRPC waits ever longer for a server that is away, up to two minutes.
    const connection = Connection.lazy({ ...options, channelArgs: { "grpc.max_reconnect_backoff_ms": 2000 } });
    return new Waker(store, connection, new Client({ connection, namespace }), taskQueue);
  }

  /** Signals the session's workflow, and starts it if there is none. */
  async wake(sessionId: string): Promise<void> {
    const { leaseMs } = this.#store;
    const waking = this.#connection.withDeadline(Date.now() + leaseMs / 2, () =>
      this.#client.workflow.signalWithStart(workflowType, {
        ...{ workflowId: workflowIdOf(sessionId), taskQueue: this.#taskQueue, args: [sessionId], signal: wakeSignal },
        // A worker that dies with a workflow task in hand keeps it for this long.
        workflowTaskTimeout: Math.max(Math.ceil(leaseMs / 3), 2000),
      }),
    );
    this.#pending.add(waking);
    await waking.finally(() => this.#pending.delete(waking));
  }

  /** Rejects unless the server answers, and knows the namespace. */
  async check({ namespace, connection: { address } }: TemporalSettings): Promise<void> {
    const ask = () => this.#connection.workflowService.describeNamespace({ namespace });
    await this.#connection.withDeadline(Date.now() + checkMs, ask).catch((cause: unknown) => {
      const hint = "Check that the server is running, and OFFSHOOT_TEMPORAL_ADDRESS and OFFSHOOT_TEMPORAL_NAMESPACE.";
      throw unsupported(`Cannot use Temporal at ${address}: ${causeOf(cause)}.`, hint, { cause });
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled(this.#pending);
    await this.#connection.close();
  }
}

/** What the server or the network said, without the wrappings of Temporal's client and of gRPC. */
export function causeOf(error: unknown): string {
  if (error instanceof Error && error.cause instanceof Error) return causeOf(error.cause);
  const said = messageOf(error);
  if (/^\d+ (DEADLINE_EXCEEDED|UNAVAILABLE)/.test(said)) return "it does not answer";
  return (/message: "([^"]+)"/.exec(said)?.[1] ?? said).replace(/^\d+ [A-Z_]+: |[.\s]+$/g, "");
}

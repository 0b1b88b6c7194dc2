// Notices over LISTEN and NOTIFY.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { Relay, RelayListener } from "./backend.ts";

const channel = "offshoot";
/** PostgreSQL refuses a payload of 8,000 bytes. */
const maxPayloadBytes = 7900;
const batchMs = 10;
const reconnectMs = 500;

/**
 * Notices go in batches, after the commits that they announce. A NOTIFY inside a transaction would hold a lock on the whole
 * server while that commit syncs, so that no two could sync together.
 */
export class NotifyRelay implements Relay {
  readonly #pool: pg.Pool;
  readonly #config: pg.ClientConfig;
  readonly #closing = new AbortController();
  #unsent: string[] = [];
  #sending: Promise<void> | undefined;
  #listener: RelayListener | undefined;
  #receiving: Promise<void> | undefined;
  #client: pg.Client | undefined;

  constructor(pool: pg.Pool, config: pg.ClientConfig) {
    this.#pool = pool;
    this.#config = config;
  }

  send(notices: readonly string[]): void {
    if (this.#closing.signal.aborted) return;
    this.#unsent.push(...notices);
    this.#sending ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    while (this.#unsent.length > 0) {
      const payloads = pack(new Set(this.#unsent));
      this.#unsent = [];
      // If sending fails, listeners have lost the server too, or will poll by themselves.
      await this.#pool.query(`select pg_notify('${channel}', unnest($1::text[]))`, [payloads]).catch(() => {});
      await this.#pause(batchMs);
    }
    this.#sending = undefined;
  }

  /** The connection outlasts the listener, since there is usually a next one. */
  listen(listener: RelayListener): Disposable {
    this.#listener = listener;
    this.#receiving ??= this.#receive();
    return {
      [Symbol.dispose]: () => {
        this.#listener = undefined;
      },
    };
  }

  async #receive(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      const client = new pg.Client(this.#config);
      const lost = new Promise<void>((resolve) => client.on("error", () => resolve()).on("end", resolve));
      client.on("notification", ({ payload = "" }) => {
        for (const notice of payload.split("\n")) this.#listener?.onNotice(notice);
      });
      try {
        await client.connect();
        this.#client = client;
        await client.query(`listen ${channel}`);
        this.#listener?.onGap();
        if (!signal.aborted) await lost;
      } catch {
        // The server is unavailable. When it returns, the listener is told of the gap.
      }
      await client.end().catch(() => {});
      await this.#pause(reconnectMs);
    }
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#closing.signal }).catch(() => {});
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#sending, this.#client?.end().catch(() => {}), this.#receiving]);
  }
}

function pack(notices: Iterable<string>): string[] {
  const payloads: string[][] = [];
  let room = 0;
  for (const notice of notices) {
    const bytes = Buffer.byteLength(notice) + 1;
    if (bytes > room) {
      payloads.push([]);
      room = maxPayloadBytes;
    }
    payloads.at(-1)?.push(notice);
    room -= bytes;
  }
  return payloads.map((lines) => lines.join("\n"));
}

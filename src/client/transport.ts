import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { ErrorReply, Unmerged } from "../http/routing/wire.ts";

export interface ClientOptions {
  /** Such as `http://127.0.0.1:7410`. A page that the server itself serves can leave it out. */
  readonly url?: string;
  /** Sent as `Authorization: Bearer`. */
  readonly token?: string;
  readonly fetch?: typeof fetch;
  /** Sent with each POST, for a client that is made for one action. What it creates or sends twice then happens once. */
  readonly idempotencyKey?: string;
}

export interface RequestOptions {
  /** Undefined values are left out. */
  readonly query?: object;
  /** The body is sent as JSON, unless it is a form. */
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

export interface StreamOptions {
  /** Aborting it ends the iteration, as leaving the loop does. */
  readonly signal?: AbortSignal;
  /** Continues after this frame. An entry's id works too, and unlike `after` it still holds after a rewind. */
  readonly lastEventId?: string;
  /** Called when the connection was lost, before it is tried again. */
  onDisconnect?(error: unknown): void;
}

/** A refusal by the server. If there was no reply, the status is 0 and the code is `unreachable`. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly status: number;
  readonly code: string;
  readonly reason: string | undefined;
  readonly hint: string | undefined;
  /** All the unmerged work over which a deletion was refused. */
  readonly unmerged: readonly Unmerged[] | undefined;

  constructor(status: number, { code, message, hint, reason, unmerged }: ErrorReply["error"], options?: ErrorOptions) {
    super(message, options);
    this.status = status;
    this.code = code;
    this.reason = reason;
    this.hint = hint;
    this.unmerged = unmerged;
  }
}

export interface RemoveOptions {
  /** Discards any unmerged work. */
  readonly force?: boolean;
  /** The ids of a refusal's `unmerged`, to give up. Any other work refuses again, even with `force`. */
  readonly confirmed?: readonly string[];
}

export const removal = ({ force, confirmed }: RemoveOptions = {}): RequestOptions => ({
  query: { force },
  body: confirmed && { confirmed },
});

/** A path in which each value is escaped: path`/v1/tasks/${id}`. */
export const path = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

const [firstRetryMs, lastRetryMs] = [100, 5000];
/** This is three heartbeats. A connection that a sleep or a proxy has killed may never report it. */
const silenceMs = 45_000;

export class Transport {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = options;
  }

  url(route: string, query: object = {}): string {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = String(new URLSearchParams(given));
    return `${this.#options.url?.replace(/\/+$/, "") ?? ""}${route}${search && `?${search}`}`;
  }

  /** Rejects with an `ApiError` unless the status is 2xx. */
  async send(method: string, route: string, { query, body, headers, signal }: RequestOptions = {}): Promise<Response> {
    const { token, idempotencyKey, fetch: request = fetch } = this.#options;
    const isJson = body !== undefined && !(body instanceof FormData);
    const response = await request(this.url(route, query), {
      method,
      signal,
      body: isJson ? JSON.stringify(body) : body,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(isJson && { "content-type": "application/json" }),
        ...(idempotencyKey && method === "POST" && { "idempotency-key": idempotencyKey }),
        ...headers,
      },
    }).catch((cause: unknown) => throwUnreachable(cause, signal));
    if (response.ok) return response;
    // A proxy in between words its errors in its own way.
    const reply = (await response.json().catch(() => undefined)) as Partial<ErrorReply> | undefined;
    const error = reply?.error?.message ? reply.error : undefined;
    throw new ApiError(response.status, error ?? { code: "unknown", message: `HTTP status ${response.status}.` });
  }

  async json<Reply>(method: string, route: string, options?: RequestOptions): Promise<Reply> {
    const response = await this.send(method, route, options);
    // The connection can be cut after the status has come.
    return JSON.parse(await response.text().catch((cause: unknown) => throwUnreachable(cause, options?.signal)));
  }

  readonly get = <Reply>(route: string, query?: object) => this.json<Reply>("GET", route, { query });
  readonly post = <Reply>(route: string, body: unknown = {}) => this.json<Reply>("POST", route, { body });
  readonly patch = <Reply>(route: string, body: unknown) => this.json<Reply>("PATCH", route, { body });

  /** Connects when it is first read, and again from where it was after any loss. Only a 4xx makes it throw. */
  async *stream<Frame>(route: string, options: StreamOptions & { query?: object } = {}): AsyncGenerator<Frame, void> {
    const { query, signal, onDisconnect } = options;
    let lastId = options.lastEventId;
    for (let waitMs = firstRetryMs; !signal?.aborted; waitMs = Math.min(waitMs * 2, lastRetryMs)) {
      try {
        const headers = lastId === undefined ? undefined : { "last-event-id": lastId };
        for await (const { id, data } of this.#connect(route, { query, headers, signal })) {
          [lastId, waitMs] = [id ?? lastId, firstRetryMs];
          yield JSON.parse(data);
        }
        onDisconnect?.(new Error("The server ended the stream."));
      } catch (error) {
        if (signal?.aborted) return;
        if (error instanceof ApiError && error.status >= 400 && error.status < 500) throw error;
        onDisconnect?.(error);
      }
      await pause(waitMs, signal);
    }
  }

  async *#connect(route: string, options: RequestOptions): AsyncGenerator<EventSourceMessage> {
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    const unlessSilent = <Value>(waiting: Promise<Value>) => {
      const timer = setTimeout(hangUp, silenceMs);
      return waiting.finally(() => clearTimeout(timer));
    };
    options.signal?.addEventListener("abort", hangUp);
    try {
      const { body } = await unlessSilent(this.send("GET", route, { ...options, signal: connection.signal }));
      // Not every browser can iterate over a stream.
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      const messages: EventSourceMessage[] = [];
      const parser = createParser({ onEvent: (message) => messages.push(message) });
      while (reader) {
        const { done, value } = await unlessSilent(reader.read());
        if (done) return;
        parser.feed(value);
        yield* messages.splice(0);
      }
    } finally {
      options.signal?.removeEventListener("abort", hangUp);
      hangUp();
    }
  }
}

function throwUnreachable(cause: unknown, signal: AbortSignal | undefined): never {
  signal?.throwIfAborted();
  const hint = "Check that 'offshoot serve' is running.";
  throw new ApiError(0, { code: "unreachable", message: "The server cannot be reached.", hint }, { cause });
}

function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

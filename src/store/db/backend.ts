import type { Dialect } from "kysely";
import { OffshootError } from "../../core/errors.ts";
import type { DialectName } from "./schema.ts";

/** Tells live lease holders from dead ones, with a lock that the system frees when its process ends. */
export interface Liveness extends AsyncDisposable {
  /** Makes `holderId` live until this is disposed of, or the process dies. */
  announce(holderId: string): Promise<void>;
  /** Asking never disturbs the holder, or another process that is asking too. */
  isLive(holderId: string): Promise<boolean>;
  /** Ends the transactions of a holder that is taken for dead. If it is only frozen, they would keep its leases locked. */
  evict?(holderId: string): Promise<void>;
}

/** The statement or the transaction has had no effect, and may well succeed if it is tried again. */
export class RetryableTransaction extends OffshootError {}

/** How often a retryable statement or transaction is tried. */
export const maxAttempts = 5;

export interface RelayListener {
  onNotice(notice: string): void;
  /** Notices may have been missed. */
  onGap(): void;
}

/** Carries notices, each a short line of text, to every process on the store, this one included. Some may be lost. */
export interface Relay extends AsyncDisposable {
  /** Sending never fails, and never waits. */
  send(notices: readonly string[]): void;
  /** There is one listener at a time. */
  listen(listener: RelayListener): Disposable;
}

/** What differs between the databases. Everything else is one body of SQL. */
export interface Backend {
  readonly name: DialectName;
  /** Where the database is, for messages. It holds no password. */
  readonly location: string;
  readonly dialect: Dialect;
  readonly liveness: Liveness;
  /** Without a relay of its own, notices go through a file in the home. */
  readonly relay?: Relay;
}

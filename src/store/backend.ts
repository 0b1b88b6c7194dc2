import type { Dialect } from "kysely";
import type { DialectName } from "./schema.ts";

/** Tells live lease holders from dead ones, with a lock that the system frees when its process ends. */
export interface Presence extends AsyncDisposable {
  /** Makes `holderId` live until this is disposed of, or the process dies. */
  announce(holderId: string): Promise<void>;
  /** Asking never disturbs the holder, or another process that is asking too. */
  isLive(holderId: string): Promise<boolean>;
}

/** What differs between the databases. Everything else is one body of SQL. */
export interface Backend {
  readonly name: DialectName;
  /** Where it is, for messages. Holds no password. */
  readonly location: string;
  readonly dialect: Dialect;
  readonly presence: Presence;
}

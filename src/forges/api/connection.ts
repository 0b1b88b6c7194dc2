import type { Environment } from "../../core/environment.ts";
import type { ForgeRepository } from "../../core/pull-requests.ts";
import type { Token } from "../token.ts";

export interface Timing {
  /** For one request, until the last byte of its answer. */
  readonly timeoutMs: number;
  /** The wait before the first retry. It doubles with each one. */
  readonly retryDelayMs: number;
  /** A rate limit that ends within this time is waited for. A longer one is an error. */
  readonly longestWaitMs: number;
}

export const defaultTiming: Timing = { timeoutMs: 30_000, retryDelayMs: 500, longestWaitMs: 10_000 };

/** What a back end is made from. */
export interface Access {
  readonly repository: ForgeRepository;
  readonly token: Token;
  readonly env: Environment;
  readonly signal: AbortSignal | undefined;
  readonly timing: Partial<Timing> | undefined;
}

/** How the API of one kind of forge differs from another's. */
export interface Dialect {
  /** The API's root, with no final slash. The token is sent to nothing outside it. */
  readonly baseUrl: string;
  readonly headers: Readonly<Record<string, string>>;
  /** The parameter that sets a page's size, and its largest value. */
  readonly page: { readonly parameter: string; readonly size: number };
  /** What a token needs, to follow "a token". */
  readonly scopes: string;
}

export interface Connection extends Access, Dialect {
  readonly timing: Timing;
}

export interface Answer {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

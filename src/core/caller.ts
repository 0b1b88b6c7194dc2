import type { Environment } from "./environment.ts";
import type { Phrase, Reader } from "./hints/phrase.ts";

/**
 * The person or program that an operation is done for. It is never stored, because its environment holds keys: input
 * names only the process that sent it.
 */
export interface Caller extends Reader {
  /** A real, absolute path. "This repository" is the one around it. */
  readonly cwd: string;
  readonly env: Environment;
  /** Leaves this process's terminal to a program that may ask for a password. Missing where nobody could answer. */
  readonly lendTerminal?: <Result>(work: () => Promise<Result>) => Promise<Result>;
  /** Tells the caller something that is not a result. */
  notify(text: string): void;
  /** Tells how far long work has come. Unlike a notice, it is of no use afterwards, so no reply keeps it. */
  progress(text: string): void;
}

/** Gives a notice that names a next step, in the words of the caller's surface. */
export const advise = (caller: Caller, notice: Phrase): void => caller.notify(notice.wordedFor(caller));

/** The same services, for a caller that differs in `changes`: one request of many, or another repository. */
export const withCaller = <Host extends { readonly caller: Caller }>(
  runtime: Host,
  changes: Partial<Caller>,
): Host => ({
  ...runtime,
  caller: { ...runtime.caller, ...changes },
});

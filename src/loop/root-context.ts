import { AsyncLocalStorage } from "node:async_hooks";

export type AsyncContext = <Result>(work: () => Result) => Result;

/**
 * Runs `work` outside the caller's `AsyncLocalStorage`. Node has no empty context, so this is the one in which the
 * package was imported. The entry point imports this file, because the rest may first be loaded during a request.
 */
export const inRootContext: AsyncContext = AsyncLocalStorage.snapshot();

import { AsyncResource } from "node:async_hooks";

export type AsyncContext = <Result>(work: () => Result) => Result;

/** The symbols under which Node copies each `AsyncLocalStorage` to a new resource: before version 24, and since. */
const storeSymbols = ["kResourceStore", "context_frame"];

// Node offers no empty context, and a framework may first import this package in the middle of somebody's request.
const root = new AsyncResource("Offshoot");
for (const symbol of Object.getOwnPropertySymbols(root))
  if (storeSymbols.includes(symbol.description ?? "")) Reflect.deleteProperty(root, symbol);

/** Runs `work` outside every `AsyncLocalStorage`. */
export const inRootContext: AsyncContext = (work) => root.runInAsyncScope(work);

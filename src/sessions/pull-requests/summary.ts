import assert from "node:assert";
import type { Checkout } from "../../sandbox/git/checkout.ts";

/** The result for a session's first checkout that has one. A task's session can have several. */
export type ForEachCheckout<Result> = Result & {
  /** Every checkout's result, with its folder in the sandbox. Only a sandbox with several checkouts has this. */
  readonly checkouts?: readonly (Result & { readonly dir: string })[];
  readonly warnings?: readonly string[];
};

export function summarize<Result extends object>(
  results: readonly (readonly [Checkout, Result])[],
  warnings: readonly string[] = [],
): ForEachCheckout<Result> {
  const [checkout, first] = results[0] ?? assert.fail("A checkout has a result.");
  const checkouts = results.map(([{ record }, result]) => ({ dir: record.dir, ...result }));
  return { ...first, ...(checkout.record.dir && { checkouts }), ...(warnings.length > 0 && { warnings }) };
}

export const eachOf = <Result>(summary: ForEachCheckout<Result>): readonly (Result & { readonly dir?: string })[] =>
  summary.checkouts ?? [summary];

import { ensure } from "../app/definitions/check.ts";
import type { Environment } from "../core/environment.ts";
import { checkOneOf } from "../core/errors.ts";
import { isObject } from "../core/text/json.ts";
import { clip } from "../core/text/text.ts";
import { checkStrictIsolation } from "../exec/confinement.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";

export interface IsolationOptions {
  /** With `strict`, commands see only the system's programs and their own sandbox. Opening fails where that cannot be done. */
  readonly isolation?: "strict";
  /** The variables that strictly isolated commands get. They get none of `env`. */
  readonly commandEnv?: Environment;
}

export async function strictnessOf(
  { isolation, commandEnv }: IsolationOptions,
  env: Environment,
): Promise<SandboxRuntime["strict"]> {
  if (isolation === undefined) {
    const hint = 'Pass isolation: "strict" too, or set the variables in env.';
    ensure(commandEnv === undefined, "commandEnv applies only to strict isolation.", hint);
    return undefined;
  }
  checkOneOf("isolation", isolation, ["strict"]);
  const hint = 'Pass names and strings, as in commandEnv: { NODE_ENV: "development" }.';
  ensure(commandEnv === undefined || isObject(commandEnv), "commandEnv is not an object.", hint);
  const variables = Object.entries(commandEnv ?? {}).filter(([, value]) => value !== undefined);
  for (const [name, value] of variables) {
    const isFine = /^[^=\0]+$/.test(name) && typeof value === "string" && !value.includes("\0");
    ensure(isFine, `commandEnv's '${clip(name, 80)}' cannot be a variable.`, hint);
  }
  await checkStrictIsolation(env);
  return { commandEnv: Object.fromEntries(variables) };
}

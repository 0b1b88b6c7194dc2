import type { Environment } from "../core/environment.ts";
import { badInput, unsupported } from "../core/errors.ts";
import { bubblewrap } from "./bubblewrap/bubblewrap.ts";
import { type Confinement, type Confiner, type Executor, plainExecutor } from "./executor.ts";

/** What confines programs on this machine. No other module names a `Confiner`. */
export const confiner: Confiner = bubblewrap;

/** `env` is our own environment. */
export const executorFor = (confinement: Confinement | undefined, env: Environment): Executor =>
  confinement ? confiner.executor(confinement, env) : plainExecutor;

/** Throws unless commands can be strictly isolated here. There is no weaker way to fall back on. */
export async function checkStrictIsolation(env: Environment): Promise<void> {
  const cannot = "Commands cannot be strictly isolated";
  if (confineMode(env) === "off") throw unsupported(`${cannot}: OFFSHOOT_CONFINE is off.`, "Unset it.");
  const check = await confiner.check(env, { strict: true });
  if (!check.works) throw unsupported(`${cannot}: ${check.reason}.`, check.hint);
}

export function confineMode(env: Environment): "auto" | "on" | "off" {
  const mode = env.OFFSHOOT_CONFINE?.trim().toLowerCase() || "auto";
  if (mode === "auto" || mode === "on" || mode === "off") return mode;
  throw badInput(`OFFSHOOT_CONFINE cannot be '${mode}'.`, "Set it to auto, on or off.");
}

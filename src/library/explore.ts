// Races and bisection, as the library takes them.
import { checkType, ensure } from "../app/definitions/check.ts";
import type { Scope } from "../app/scope.ts";
import { onAbort } from "../core/async/abort.ts";
import { messageOf } from "../core/errors.ts";
import { type Bisected, type BisectOptions, bisectSession } from "../explore/bisect/search.ts";
import type { RaceWatch } from "../explore/race/entrant.ts";
import { findRace } from "../explore/race/find.ts";
import { finishRace, holdRace } from "../explore/race/finish.ts";
import { type HeldRace, type RaceOptions as StartOptions, startRace } from "../explore/race/start.ts";
import { type RaceView, viewRace } from "../explore/race/view.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { cutOf, findSession } from "../sessions/find.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { checkRunOptions, choicesOf, promptOf, type SessionChoices } from "./options.ts";

export interface RaceProgress {
  /** Aborting it stops every entrant. The race then resolves with the status `stopped`, and merges nothing. */
  readonly signal?: AbortSignal;
  /** Called when an entrant starts, when its run ends, and when it has its verdict. */
  onProgress?(race: RaceView): void;
}

export interface RaceOptions extends RaceProgress, Omit<StartOptions, "prompt" | "entrants" | "from" | "cut"> {
  /** A model, an agent or both for each. With none, there is one that is as its source, or as a new session. */
  readonly entrants?: readonly SessionChoices[];
  /** The session, or its name or id, that the entrants are forks of. */
  readonly from?: string | { readonly id: string };
  readonly at?: number | string;
  readonly before?: number | string;
  /** In place of `from`: each entrant is a new session in this repository. */
  readonly repo?: string;
}

/** `runtime` is the scope's, with the folder of `repo` as its current one. */
export async function race(
  scope: Scope,
  runtime: EngineRuntime,
  prompt: string,
  options: RaceOptions,
): Promise<RaceView> {
  const { from, repo, at, before, entrants = [], check, maxTurns, maxCostUsd, signal } = options;
  ensure(typeof prompt === "string", "A race's prompt is not text.", "Pass a string, and options after it.");
  ensure((from === undefined) !== (repo === undefined), "A race needs one place to start from.", "Pass from or repo.");
  ensure(
    Array.isArray(entrants) && entrants.every((each) => typeof each === "object" && each !== null),
    "entrants is not an array of objects.",
    "Pass them as entrants: [{ model }, { agent }].",
  );
  checkCommand(check);
  await promptOf(runtime, prompt, { maxTurns, maxCostUsd, signal });
  await using holding = await startRace(runtime, {
    ...options,
    prompt,
    entrants: await Promise.all(entrants.map((each) => choicesOf(runtime, each))),
    from:
      from === undefined
        ? from
        : await findSession(runtime, String(typeof from === "object" ? from?.id : from), { exact: true }),
    cut: cutOf(at, before),
  });
  return await awaitRace(scope, holding, options);
}

export async function resumeRace(scope: Scope, given: string, options: RaceProgress): Promise<RaceView> {
  checkRunOptions({ signal: options.signal });
  await using holding = await holdRace(scope.runtime, await findRace(scope.runtime, String(given)));
  return await awaitRace(scope, holding, options);
}

/** Closing the scope stops the race. Suspending it leaves the race interrupted, once the checks under way have ended. */
export async function awaitRace(scope: Scope, holding: HeldRace, { signal, onProgress }: RaceProgress = {}) {
  const { runtime } = scope;
  const closing = new AbortController();
  using _ = onAbort(scope.signal, () => runtime.runs.isSuspending || closing.abort());
  using either = anySignal(closing.signal, signal);
  let reporting = Promise.resolve();
  const watch: RaceWatch = {
    signal: either.signal,
    onStep() {
      if (!onProgress) return;
      reporting = reporting
        .then(async () => onProgress(await viewRace(runtime, holding.race)))
        .catch((error: unknown) => runtime.caller.notify(`onProgress threw: ${messageOf(error)}`));
    },
  };
  return await finishRace(runtime, holding, watch).finally(() => reporting);
}

export async function bisect(scope: Scope, session: SessionRecord, options: BisectOptions): Promise<Bisected> {
  checkRunOptions({ signal: options.signal });
  checkCommand(options.check);
  using either = anySignal(scope.signal, options.signal);
  return await bisectSession(scope.runtime, session, { ...options, signal: either.signal });
}

const checkCommand = (check: unknown) =>
  checkType(check, "string", "check is not text.", "Pass a shell command, as a string.");

/** Unlike `AbortSignal.any`, this leaves no listener on a signal that outlives it. */
function anySignal(...signals: (AbortSignal | undefined)[]): { signal: AbortSignal } & Disposable {
  const either = new AbortController();
  const listening = signals.map((signal) => onAbort(signal, () => either.abort()));
  return {
    signal: either.signal,
    [Symbol.dispose]() {
      for (const each of listening) each[Symbol.dispose]();
    },
  };
}

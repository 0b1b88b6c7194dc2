// Starts a race. It is stored together with its first entrant, whose starting point all the others get.

import { disposeOnError } from "../../core/async/scope-stack.ts";
import { crashPoint } from "../../core/crash-point.ts";
import type { RunLimits } from "../../core/entries.ts";
import { badInput, OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { checkName, randomName } from "../../core/names.ts";
import type { Settings } from "../../core/settings.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { type PromptOptions, prepareMessage } from "../../runs/input/message.ts";
import { type Choices, changedSettings, checkRunnable, firstSettings } from "../../runs/settings.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { planFork } from "../../sandbox/create.ts";
import type { StoreRuntime } from "../../sandbox/system/runtime.ts";
import { type Cut, sandboxIdOf } from "../../sessions/find.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import { type CheckoutOptions, planFiles } from "../../sessions/lifecycle/plan-files.ts";
import {
  type CreatedSession,
  checkNameFree,
  type SessionPlan,
  storeSession,
} from "../../sessions/lifecycle/store-session.ts";
import {
  entrantsOf,
  insertEntrant,
  insertRace,
  listRaces,
  type RacePlan,
  type RaceRecord,
  updateEntrant,
} from "../../store/conversation/races.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt } from "../../store/conversation/threads.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { raceResource } from "../../store/coordination/resources.ts";
import type { Db } from "../../store/db/schema.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import { checkCommandOf, timeoutOf } from "../check-command.ts";

const maxEntrants = 32;

export interface RaceOptions extends RunLimits, Pick<CheckoutOptions, "base" | "withChanges"> {
  readonly prompt: string;
  /** Defaults to one entrant, with the settings of the source or of a new session. */
  readonly entrants?: readonly Choices[];
  /** How many tries each entrant gets. */
  readonly count?: number;
  /** The session to fork. Without it, each entrant is a new session in the current repository. */
  readonly from?: SessionRecord;
  readonly cut?: Cut;
  /** The check's command. The default is the config's. */
  readonly check?: string;
  /** For each entrant, its run and its check together. */
  readonly timeoutSeconds?: number;
  readonly merge?: boolean;
  /** The race's name. Entrants are named after it: `NAME-1`, `NAME-2`. */
  readonly name?: string;
}

/** A race, with the lease to run it. */
export type HeldRace = Lease & { readonly race: RaceRecord };

/** Where the entrants come from: a session's moment, or the repository. */
interface Origin {
  readonly repository: string | undefined;
  readonly gitDir: string | null;
  settingsFor(choices: Choices): Promise<Settings>;
  makeFirst(
    first: { name: string; choices: Choices; settings: Settings; prompt: PromptOptions } & Pick<SessionPlan, "along">,
  ): Promise<CreatedSession>;
}

/** Stores the race and its entrants, and runs nothing. Every refusal comes before anything is created. `along` commits with it. */
export async function startRace(
  runtime: EngineRuntime,
  options: RaceOptions,
  along?: (tx: Db, raceId: string) => Promise<void>,
): Promise<HeldRace> {
  const { leases } = runtime.store;
  const { prompt, maxTurns, maxCostUsd, from, merge = false } = options;
  const allChoices = choicesPerEntrant(options);
  const timeoutSeconds = timeoutOf(options.timeoutSeconds);
  const origin = from ? await forkedOrigin(runtime, from, options) : await newOrigin(runtime, options);
  const check = await checkCommandOf(runtime, origin.repository, options.check);
  const settingsOf = new Map<Choices, Settings>();
  for (const choices of new Set(allChoices)) {
    const settings = await origin.settingsFor(choices);
    await checkRunnable(runtime, settings, { maxCostUsd, session: from, repository: origin.repository });
    settingsOf.set(choices, settings);
  }
  const allSettings = allChoices.flatMap((choices) => settingsOf.get(choices) ?? []);
  const name = await nameFor(runtime, options.name, allChoices.length, origin.gitDir);

  const id = newId();
  const lease = (await leases.tryAcquire(raceResource(id))) as Lease; // Nobody else knows of it.
  return disposeOnError(lease, async () => {
    let race: RaceRecord | undefined;
    const isServed = runtime.server && (true as const);
    const plan = { prompt, maxTurns, maxCostUsd, check, timeoutSeconds, merge, isServed };
    await origin.makeFirst({
      name: `${name}-1`,
      choices: allChoices[0] ?? {},
      settings: allSettings[0] as Settings,
      prompt: promptOf(plan),
      async along(tx, created) {
        const { session } = created;
        const checkpointId = await currentCheckpointId(tx, sandboxIdOf(session));
        const repositoryId = session.repositoryId ?? "";
        race = { ...plan, id, name, repositoryId, checkpointId, createdAt: Date.now(), ending: null };
        await insertRace(tx, race);
        await along?.(tx, id);
        for (const [position, settings] of allSettings.entries()) {
          const link = position === 0 ? linkTo(created) : { sessionId: null };
          await insertEntrant(tx, { raceId: id, position, settings, ...link });
        }
      },
    });
    crashPoint("race_stored");
    await makeEntrants(runtime, race as RaceRecord);
    return { ...lease, race: race as RaceRecord };
  });
}

/** Creates the missing entrants' sessions, with the conversation and files that the first entrant started with. */
export async function makeEntrants(runtime: EngineRuntime, race: RaceRecord): Promise<void> {
  const { db } = runtime.store;
  const entrants = await entrantsOf(db, race.id);
  const firstId = entrants.find(({ sessionId }) => sessionId)?.sessionId;
  const first = firstId && (await getSession(db, { id: firstId }));
  if (!first) return;
  const sandbox = await openSandbox(runtime, sandboxIdOf(first));
  const { forkedFrom } = first;
  for (const entrant of entrants.filter(({ sessionId }) => !sessionId)) {
    const name = `${race.name}-${entrant.position + 1}`;
    const { settings } = entrant;
    await storeSession(runtime, {
      settings,
      forkedFrom,
      title: "",
      branchIn: sandbox.main.record.repository.gitDir,
      // After a crash, another session may have taken the name.
      name: (await getSession(db, { name })) ? undefined : name,
      after: await entryAt(db, first.threadId, forkedFrom?.seq ?? 0),
      message: await prepareMessage(runtime, promptOf(race), settings.agent),
      async sandbox(place) {
        const { record } = planFork(sandbox, race.checkpointId, place);
        // Ignored paths come from the first entrant's source, and not from that entrant, which may be running.
        return { record: { ...record, sourceId: sandbox.record.sourceId } };
      },
      along: (tx, created) => updateEntrant(tx, { ...entrant, ...linkTo(created) }),
    });
  }
}

/** The fields that tie an entrant to its session and its prompt. */
const linkTo = ({ session, row }: CreatedSession) => ({
  sessionId: session.id,
  prompt: row && { entryId: row.entryId, runId: row.runId },
});

const promptOf = ({ prompt, maxTurns, maxCostUsd }: Pick<RacePlan, "prompt" | keyof RunLimits>): PromptOptions => ({
  text: prompt,
  // Another process may finish the race while this one lives.
  isUnattended: true,
  maxTurns,
  maxCostUsd,
});

function choicesPerEntrant({ entrants = [], count = 1 }: RaceOptions): Choices[] {
  const given = entrants.length > 0 ? entrants : [{}];
  if (!Number.isInteger(count) || count < 1 || count * given.length > maxEntrants) {
    const message = `A race has from 1 to ${maxEntrants} entrants, and this one would have ${count * given.length}.`;
    throw badInput(message, "Change the count, or give fewer models and agents.");
  }
  return given.flatMap((choices) => Array.from({ length: count }, () => choices));
}

async function forkedOrigin(runtime: EngineRuntime, from: SessionRecord, options: RaceOptions): Promise<Origin> {
  if (options.base !== undefined || options.withChanges) {
    const message = `A race from ${from.name} starts with the files of that session.`;
    throw badInput(message, phrase`Leave out ${option("base")} and ${option("withChanges")}.`);
  }
  const { path, gitDir } = (await openSandbox(runtime, sandboxIdOf(from))).main.record.repository;
  return {
    repository: path,
    gitDir,
    settingsFor: async (choices) => ({ ...from.settings, ...(await changedSettings(runtime, from, choices)) }),
    makeFirst: ({ choices, settings: _, ...first }) =>
      forkSession(runtime, from, { ...choices, ...first, cut: options.cut }),
  };
}

async function newOrigin(runtime: EngineRuntime, { cut, base, withChanges }: RaceOptions): Promise<Origin> {
  if (cut)
    throw badInput(
      phrase`${option("at")} and ${option("before")} name an entry of a session.`,
      phrase`Add ${option("from")}.`,
    );
  const planning = planFiles(runtime, runtime.caller.cwd, { base, withChanges });
  const { repository, subfolder, ...files } = await planning.catch(withoutHere);
  return {
    repository,
    gitDir: files.branchIn,
    settingsFor: async (choices) => ({ ...(await firstSettings(runtime, repository, choices)), subfolder }),
    async makeFirst({ name, settings, prompt, along }) {
      const message = await prepareMessage(runtime, prompt, settings.agent);
      return storeSession(runtime, { ...files, name, settings, message, along });
    },
  };
}

/** Entrants cannot share the user's folder, so the usual hint would mislead. */
function withoutHere(error: unknown): never {
  if (!(error instanceof OffshootError) || error.code !== "not_a_repository") throw error;
  throw new OffshootError(
    error.code,
    error.message,
    phrase`Go into one, or race from a session with ${option("from")}.`,
  );
}

async function nameFor(runtime: StoreRuntime, given: string | undefined, count: number, gitDir: string | null) {
  for (let attempt = 1; ; attempt++) {
    const name = given ?? randomName(attempt);
    checkName(name);
    try {
      if ((await listRaces(runtime.store.db, { called: name })).length > 0)
        throw badInput(`There is already a race named ${name}.`, "Choose another name.");
      for (let number = 1; number <= count; number++) await checkNameFree(runtime, `${name}-${number}`, gitDir);
      return name;
    } catch (error) {
      if (given !== undefined || !(error instanceof OffshootError) || error.code !== "bad_input") throw error;
    }
  }
}

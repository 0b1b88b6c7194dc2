// Makes a sequence from its seed, runs it, and shrinks one that fails.
import assert from "node:assert";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { createModel, newLine } from "./model.ts";
import { closeSharedRuntime } from "./offshoot.ts";
import { commandOperations } from "./operations/commands.ts";
import { paths } from "./operations/edits.ts";
import { sessionOperations } from "./operations/session.ts";
import { userOperations } from "./operations/user.ts";
import { Step } from "./step.ts";
import { output, resetWorld, setClock } from "./world.ts";

const operations = { ...userOperations, ...sessionOperations, ...commandOperations };

/** This many seeds in a row have the same opening, which is run once and copied. That buys depth at little cost. */
export const seedsPerOpening = 10;
const crashChance = 0.05;
const aloneChance = 0.2;
const stepLimitMs = 120_000;
const beginnings = [["user commit"], ["new"], ["agent write", "agent commit"]];
/** Each sequence ends with one of these, which put to the test what the steps before have built. */
const endings = [
  "merge",
  "merge --squash",
  "merge --no-commit",
  "fork",
  "rewind",
  "rewind --undo",
  "path",
  "rm --undo",
];

/** Enough to do a step again. Its choices follow from `seed` and from the state that it finds. */
interface Plan {
  readonly operation: string;
  readonly seed: string;
  readonly mayCrash: boolean;
}

function seeded(seed: string) {
  let draws = 0;
  const next = () => createHash("sha1").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(next() * limit);
  return { next, below, chance: (odds: number) => next() < odds, pick: (items) => items[below(items.length)] };
}

/** Each opening favours a few operations. With the same weights for all, two rare ones would hardly ever meet. */
const emphasis = (opening: number, name: string) => (seeded(`${opening} ${name}`).chance(0.25) ? 5 : 1);

function pickOperation(step: Step, random, names: string[], opening: number): string | undefined {
  const weights = names.map((name) => operations[name].weight(step) * emphasis(opening, name));
  let rest = random.next() * weights.reduce((sum, weight) => sum + weight);
  return names.find((_, index) => {
    rest -= weights[index];
    return rest < 0;
  });
}

/** A world and its model, and the steps that have led there. */
class Sequence {
  model = createModel();
  steps: { plan: Plan; log: string[]; events: string[] }[] = [];
  failure: { rule: string; message: string } | undefined;

  constructor(
    readonly world,
    readonly opening: number,
  ) {}

  async begin() {
    const textFor = (path) => [1, 2, 3].map(() => `${newLine(this.model, "user", path)}\n`).join("");
    setClock(this.world, 0);
    await closeSharedRuntime();
    await resetWorld(this.world, Object.fromEntries(paths.slice(0, 4).map((path) => [path, textFor(path)])));
    await this.#stepFor("").checkAfterUser();
    return this;
  }

  /** Most steps are about the newest session, so that its history grows deep. */
  #stepFor(seed: string) {
    const random = seeded(seed);
    const sessions = this.model.sessions.filter(({ isRemoved }) => !isRemoved);
    return new Step(this.world, this.model, random, random.chance(0.6) ? sessions.at(-1) : random.pick(sessions));
  }

  async extend(seed: string, names = Object.keys(operations)) {
    if (this.failure) return;
    const random = seeded(`${seed} plan`);
    const operation = pickOperation(this.#stepFor(seed), random, names, this.opening);
    if (operation) await this.perform({ operation, seed, mayCrash: random.chance(crashChance) });
  }

  async perform(plan: Plan) {
    const operation = operations[plan.operation];
    const step = this.#stepFor(plan.seed);
    if (this.failure || operation.weight(step) === 0) return;
    setClock(this.world, ++this.model.steps);
    const random = seeded(`${plan.seed} crash`);
    if (plan.mayCrash && operation.crashPoints) step.crashAt = random.pick(operation.crashPoints);
    step.isAlone = random.chance(aloneChance);
    step.meanwhile = async () => {
      const operation = pickOperation(step, random, Object.keys(userOperations), this.opening);
      if (random.chance(0.5)) await operations[operation].run(step);
    };
    step.events.push(`operation: ${plan.operation}`);
    this.steps.push({ plan, log: step.log, events: step.events });
    // What hangs cannot be cancelled, and would disturb the next sequence. So it ends the whole run.
    const limit = setTimeout(() => assert.fail(`Step '${plan.seed}' hangs: ${step.log.join("; ")}`), stepLimitMs);
    try {
      await operation.run(step);
    } catch (error) {
      this.failure = { rule: error.rule ?? "the test failed", message: error.rule ? error.message : error.stack };
    }
    clearTimeout(limit);
  }
}

let saved: Sequence | undefined;

async function afterOpening(world, number: number): Promise<Sequence> {
  const copy = async (from: string, to: string) => {
    await closeSharedRuntime();
    await output(world, "/", `rm -rf "${to}" && exec cp -a "${from}" "${to}"`);
  };
  const savedRoot = join(world.scratch, "opening");
  if (saved?.opening !== number) {
    const sequence = await new Sequence(world, number).begin();
    for (const names of beginnings) await sequence.extend(`opening ${number} ${names}`, names);
    for (let left = 2 + seeded(`opening ${number}`).below(10); left > 0; left--)
      await sequence.extend(`opening ${number} ${left}`);
    await copy(world.root, savedRoot);
    saved = sequence;
  }
  await copy(savedRoot, world.root);
  const { model, steps, failure } = saved;
  return Object.assign(new Sequence(world, number), structuredClone({ model, steps, failure }));
}

/** `shared` is how many of the steps are the opening's. */
export async function runSeed(world, seed: number) {
  const sequence = await afterOpening(world, Math.floor(seed / seedsPerOpening));
  const shared = sequence.steps.length;
  for (let left = seeded(`${seed}`).below(5); left > 0; left--) await sequence.extend(`${seed} ${left}`);
  await sequence.extend(`${seed} ending`, endings);
  return { ...sequence, shared };
}

/** Leaves out each step, and each crash, without which the same rule is still broken. */
export async function shrink(world, failed) {
  let shortest = failed;
  for (const { plan } of failed.steps.toReversed()) {
    for (const instead of plan.mayCrash ? [[], [{ ...plan, mayCrash: false }]] : [[]]) {
      if (!shortest.steps.some((step) => step.plan === plan)) break;
      const sequence = await new Sequence(world, failed.opening).begin();
      const plans = shortest.steps.flatMap((step) => (step.plan === plan ? instead : [step.plan]));
      for (const each of plans) await sequence.perform(each);
      if (sequence.failure?.rule === failed.failure.rule) shortest = sequence;
    }
  }
  return shortest;
}

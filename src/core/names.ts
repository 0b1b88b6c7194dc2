import { randomInt } from "node:crypto";
import { badInput } from "./errors.ts";
import { clip } from "./text/text.ts";

const adjectives = `able agile amber bold brave brisk calm clear clever cosy crisp deft eager early fair fleet fond
  frank fresh gentle glad golden grand happy hardy jolly keen kind lively loyal lucky merry mild neat nimble noble
  patient plucky proud quick quiet rapid ready rosy shy silver sleek snug spry steady sunny swift tidy true vivid
  warm wise witty young zesty`.split(/\s+/);

const animals = `badger beaver bison camel crane deer dingo dove eagle egret falcon ferret finch fox gecko goose hare
  hawk heron ibex ibis jay koala lark lemur llama lynx magpie marten mole moose newt orca oriole osprey otter owl
  panda plover puffin quail rabbit raven robin salmon seal shrew sloth stoat stork swan tapir tern tiger trout vole
  walrus whale wren yak`.split(/\s+/);

const pick = (words: readonly string[]) => words[randomInt(words.length)];

/** A name such as `brave-otter`. After many tries that were taken, it gets a number. */
export function randomName(attempt: number): string {
  return `${pick(adjectives)}-${pick(animals)}${attempt < 10 ? "" : `-${randomInt(2, 1000 * attempt)}`}`;
}

/** The first of `name`, `name-2`, `name-3` and so on that is not taken. */
export async function firstFree(name: string, isTaken: (candidate: string) => unknown): Promise<string> {
  for (let count = 1; ; count++) {
    const candidate = count === 1 ? name : `${name}-${count}`;
    if (!(await isTaken(candidate))) return candidate;
  }
}

const maxNameBytes = 100;

/** A name ends up in a branch and a folder, and is typed in shells, so it must be safe in all three. */
export function checkName(name: string): void {
  const legal = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]*$/u.test(name) && !/\.\.|\.$|\.lock$/.test(name);
  if (legal && Buffer.byteLength(name) <= maxNameBytes) return;
  throw badInput(
    `'${clip(name, 60)}' cannot be a session's name.`,
    `Use up to ${maxNameBytes} letters, digits, dots, dashes and underscores, as in 'fix-login'.`,
  );
}

export const branchOf = (name: string): string => `session/${name}`;

/** Whether we named the branch, for a session or a task. Any other branch is the user's, and is never deleted. */
export const isOurBranch = (branch: string): boolean => /^(session|task)\//.test(branch);

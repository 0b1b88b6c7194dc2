// "Always allow": the rules by which a call that needs approval runs without a question.
import {
  destructive,
  gitProgramLetters,
  launchWords,
  nestedCommands,
  readOnly,
  singlePurpose,
  unsafeArgument,
  unsafeGitArgument,
  wrappers,
} from "./programs.ts";
import { isLiteral, mayExpandToFlag, simpleCommandsOf, unquoted } from "./shell.ts";

/** Allows every call of a tool or, with `prefix`, the shell commands that start with those whole words. */
export interface AllowRule {
  readonly tool: string;
  readonly prefix?: string;
}

/** A call, as far as rules look at it. Only a tool that runs a shell command has `command`. */
export interface RuleTarget {
  readonly tool: string;
  readonly command?: string;
}

export const describeRule = ({ tool, prefix }: AllowRule): string =>
  prefix === undefined ? `every call of ${tool}` : `commands that start with '${prefix}'`;

/** Each part of a compound command needs a rule. A command that cannot be read passes only by a rule for its tool. */
export function allows(rules: readonly AllowRule[], { tool, command }: RuleTarget): boolean {
  const own = rules.filter((rule) => rule.tool === tool);
  if (own.some(({ prefix }) => prefix === undefined)) return true;
  const prefixes = own.flatMap(({ prefix }) => (prefix && isValidPrefix(prefix) ? [prefix.split(" ")] : []));
  const commands = simpleCommandsOf(command ?? "") ?? [];
  return commands.length > 0 && commands.every((words) => prefixes.some((prefix) => startsWith(words, prefix)));
}

const startsWith = (words: readonly string[], prefix: readonly string[]): boolean =>
  prefix.every((word, index) => words[index] === word) &&
  !words.slice(prefix.length).some((word) => isUnsafe(word, words));

/** Whether this word of a command may make its program run another, or write a file. */
function isUnsafe(word: string, [first = "", ...rest]: readonly string[]): boolean {
  const program = programOf(first);
  if (readOnly.has(program)) return false;
  const argument = unquoted(word);
  if (mayExpandToFlag(word) || unsafeArgument.test(argument)) return true;
  if (program !== "git") return false;
  const letters = rest.flatMap((each) => gitProgramLetters.get(unquoted(each)) ?? []);
  return unsafeGitArgument.test(argument) || letters.some((each) => new RegExp(`^-[a-zA-Z]*${each}`).test(argument));
}

const programOf = (word: string): string => word.slice(word.lastIndexOf("/") + 1).toLowerCase();

/** A prefix is literal words with one space between them. The first is neither an assignment nor a wrapper. */
export function isValidPrefix(prefix: string): boolean {
  const [first = "", ...rest] = prefix.split(" ");
  return [first, ...rest].every(isLiteral) && !first.includes("=") && !wrappers.has(programOf(first));
}

/** The rule to offer beside a question. Undefined if no rule is both narrow and of use, as for a compound command. */
export function suggestRule(target: RuleTarget): AllowRule | undefined {
  const { tool, command } = target;
  if (command === undefined) return { tool };
  const [words, ...others] = simpleCommandsOf(command) ?? [];
  const prefix = words && others.length === 0 ? suggestPrefix(words) : undefined;
  return prefix !== undefined && allows([{ tool, prefix }], target) ? { tool, prefix } : undefined;
}

/** A program with its subcommand. Where it is not clear which word that is, the whole command. */
function suggestPrefix(words: readonly string[]): string | undefined {
  const [first = ""] = words;
  if (destructive.has(programOf(first))) return undefined;
  if (singlePurpose.has(first)) return first;
  if (nestedCommands.has(programOf(first))) return leadingNames(words);
  const end = words.findIndex((word, index) => index > 0 && !launchWords.has(word));
  // The bare name of a program such as `git` or `node` would allow all that it can do.
  if (end < 0) return words.length === 1 && first.startsWith("./") ? first : undefined;
  return (words[end]?.startsWith("-") ? words : words.slice(0, end + 1)).join(" ");
}

/** The program and the plain words after it. With fewer than two of those the verb may still come, so all the words. */
function leadingNames(words: readonly string[]): string | undefined {
  const end = words.findIndex((word, index) => index > 0 && !/^[a-z][a-z\d-]*$/.test(word));
  if (words.length < 3 && end < 0) return undefined;
  return (end < 3 ? words : words.slice(0, end)).join(" ");
}

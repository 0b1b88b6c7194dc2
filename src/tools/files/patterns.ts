import { createContext, Script } from "node:vm";
import picomatch from "picomatch";

/** The longest that matching may hold up this process at one go. */
const maxMatchMs = 2000;

const callWork = new Script("work()");
const context = createContext();

/** Runs `work`, or gives up part-way and returns false. Nothing else can interrupt a regular expression that backtracks. */
export function finishesInTime(work: () => void): boolean {
  context.work = work;
  try {
    callWork.runInContext(context, { timeout: maxMatchMs });
    return true;
  } catch (error) {
    // That error comes from the other context, so it is no instance of our `Error`.
    if (Object(error).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
    throw error;
  } finally {
    context.work = undefined;
  }
}

/** Those of `files` that have a name which `glob` matches. */
export function filterByGlob<File>(files: readonly File[], glob: string, namesOf: (file: File) => string[]): File[] {
  const negated = /^!(?!\()/.test(glob);
  const matches = picomatch(negated ? glob.slice(1) : glob, { dot: true });
  let kept: File[] = [];
  const finished = finishesInTime(() => {
    kept = files.filter((file) => namesOf(file).some((name) => matches(name)) !== negated);
  });
  if (!finished) throw new Error("That glob takes too long to match. Use one with fewer wildcards.");
  return kept;
}

/** What other dialects write, as JavaScript writes it. */
const spellings = new Map([
  ["[:alnum:]", "a-zA-Z0-9"],
  ["[:alpha:]", "a-zA-Z"],
  ["[:blank:]", " \\t"],
  ["[:digit:]", "0-9"],
  ["[:lower:]", "a-z"],
  ["[:punct:]", "!-/:-@\\[-`{-~"],
  ["[:space:]", "\\s"],
  ["[:upper:]", "A-Z"],
  ["[:word:]", "\\w"],
  ["[:xdigit:]", "0-9a-fA-F"],
  ["(?P<", "(?<"],
  ["\\A", "^"],
  ["\\Z", "$"],
  ["\\z", "$"],
  ["\\h", "[ \\t]"],
]);

/** A regular expression as models write them, in the manner of ripgrep, Perl or Python. Undefined if it is not valid. */
export function compileRegex(pattern: string): RegExp | undefined {
  let flags = "";
  const source = pattern
    .replace(/\\.|\[:[a-z]+:\]|\(\?P<|\(\?[ims]+[):]/gs, (token) => {
      if (!/^\(\?[ims]/.test(token)) return spellings.get(token) ?? token;
      if (token.includes("i")) flags = "i";
      return token.endsWith(":") ? "(?:" : "";
    })
    // It matches no other lines, and makes the search of a long line quadratic.
    .replace(/^\.\*(?![?*+{])/, "");
  // Unicode mode knows `\p{L}`, but refuses the needless escapes that other dialects allow.
  for (const mode of ["u", ""]) {
    try {
      return new RegExp(source, flags + mode);
    } catch {}
  }
  return undefined;
}

// Colours for code. The grammars are loaded at first need, and until then code is plain.
import { createContext, Script } from "node:vm";
import { orUndefined } from "../../../core/errors.ts";
import { grammarOf, grammars } from "../../../highlight/grammars.ts";
import type { Token } from "../../../highlight/tokens.ts";
import type { Style } from "../../print/screen.ts";
import type { Span } from "./rows.ts";

/** Longer code is shown plain. */
export const mostHighlighted = 30_000;
const slowestMs = 1000;

/** Red and green are left for what a diff removes and adds. The terminal's own palette suits light and dark themes. */
const colours: readonly (readonly [Style, RegExp])[] = [
  ["green", /\binserted\b/],
  ["red", /\bdeleted\b/],
  ["gray", /\b(comment|prolog|doctype)\b/],
  ["yellow", /\b(string|char|regex|attr-value|url)\b/],
  ["magenta", /\b(keyword|tag|atrule|important|directive|title)\b/],
  ["cyan", /\b(number|boolean|constant|builtin|class-name|symbol|coord)\b/],
  ["blue", /\b(function|property|attr-name|selector|key|variable|decorator)\b/],
];

let tokenize: ((lines: readonly string[], pathOrTag: string) => Token[][] | undefined) | undefined;
let loading: Promise<void> | undefined;

export async function loadHighlighting(): Promise<void> {
  if (process.env.NO_COLOR) return;
  // An upgrade may have replaced the files under a chat that is open, and plain code will do then.
  loading ??= load().catch(() => {});
  await loading;
}

async function load(): Promise<void> {
  const [{ refractor }, { highlight }, loaded] = await Promise.all([
    import("refractor/core"),
    import("../../../highlight/tokens.ts"),
    Promise.all(Object.entries(grammars).map(async ([name, [grammar]]) => [name, (await grammar()).default] as const)),
  ]);
  const syntaxes = new Map(loaded);
  // Grammars are regular expressions, and only a script's time limit can end one that backtracks without end.
  const [script, context] = [new Script("work()"), createContext()];
  const tooSlow = new Set<string>();
  tokenize = (lines, pathOrTag) => {
    const language = grammarOf(pathOrTag)?.language ?? "";
    const syntax = syntaxes.get(language);
    if (!syntax || tooSlow.has(language)) return undefined;
    refractor.register(syntax);
    context.work = () => highlight(lines, language);
    const tokens = orUndefined((): Token[][] => script.runInContext(context, { timeout: slowestMs }));
    if (tokens) return tokens;
    // The next frames would meet the same text again.
    tooSlow.add(language);
    setTimeout(() => tooSlow.delete(language), 30 * slowestMs).unref();
    return undefined;
  };
}

export const isHighlighted = (pathOrTag: string): boolean => Boolean(tokenize && grammarOf(pathOrTag));

/** The spans of each line. */
export function codeSpans(lines: readonly string[], pathOrTag: string): Span[][] {
  const fits = lines.reduce((sum, line) => sum + line.length + 1, 0) <= mostHighlighted;
  const tokens = (fits && tokenize?.(lines, pathOrTag)) || lines.map((text): Token[] => [{ text }]);
  const styleOf = (type: string | undefined) => (type ? colours.find(([, types]) => types.test(type))?.[0] : undefined);
  return tokens.map((line) => line.map(({ text, type }) => [text, styleOf(type)]));
}

/** The lines of a diff. What is removed is all red. The rest is highlighted: with green for plain text where it is added, and dim where it stays. */
export function changedLines(
  lines: readonly { readonly sign: string; readonly text: string }[],
  path: string,
): { sign: Span; spans: Span[] }[] {
  const isInNew = (sign: string) => sign === "+" || sign === " ";
  const highlighted = codeSpans(
    lines.flatMap(({ sign, text }) => (isInNew(sign) ? text : [])),
    path,
  ).values();
  return lines.map(({ sign, text }) => {
    const spans: Span[] = isInNew(sign) ? (highlighted.next().value ?? []) : [[text]];
    if (sign === "-") return { sign: [sign, ["red", "bold"]], spans: [[text, "red"]] };
    if (sign === "+")
      return { sign: [sign, ["green", "bold"]], spans: spans.map(([part, style]) => [part, style ?? "green"]) };
    return { sign: [sign], spans: spans.map(([part, style]) => [part, ["dim" as const, ...[style ?? []].flat()]]) };
  });
}

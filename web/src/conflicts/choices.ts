// What a person has chosen for the conflicts of one file, and the text that follows from that.
import type { ConflictedFile } from "offshoot/client";

type Parts = NonNullable<ConflictedFile["parts"]>;

export interface Section {
  /** Made of the conflict's own text, so that a choice survives a change to the rest of the file, and no other. */
  readonly key: string;
  readonly session: string;
  readonly base: string;
  /** The merged lines on either side. */
  readonly above: string;
  readonly below: string;
}

export interface Choice {
  readonly take: "session" | "base" | "both" | "edit";
  /** What has been typed. It is kept while another option is tried. */
  readonly text?: string;
}

export type Choices = Readonly<Record<string, Choice>>;

const contextLines = 3;

export function sectionsOf(parts: Parts): Section[] {
  const seen = new Map<string, number>();
  const linesAt = (index: number) => {
    const part = parts[index];
    return part && "merged" in part ? part.merged.split(/(?<=\n)/) : [];
  };
  return parts.flatMap((part, index) => {
    if ("merged" in part) return [];
    const sides = JSON.stringify([part.session, part.base]);
    seen.set(sides, (seen.get(sides) ?? 0) + 1);
    const [above, below] = [linesAt(index - 1).slice(-contextLines), linesAt(index + 1).slice(0, contextLines)];
    return { ...part, key: `${seen.get(sides)} ${sides}`, above: above.join(""), below: below.join("") };
  });
}

const endedLine = /([^\r\n]*)(\r\n|\r|\n|$)/g;

/**
 * A text box turns every line ending into LF. This gives each typed line the ending that it has in the text that it
 * replaces, and a new line the commonest one.
 */
export function withEndingsOf(replaced: string, typed: string): string {
  const endings = new Map<string, string[]>();
  for (const [, line = "", ending] of [...replaced.matchAll(endedLine)].reverse()) {
    if (!endings.has(line)) endings.set(line, []);
    if (ending) endings.get(line)?.push(ending);
  }
  const usual = replaced.split("\r\n").length > replaced.split(/(?<!\r)\n/).length ? "\r\n" : "\n";
  return typed.replace(endedLine, (_, line, ending) => line + (ending && (endings.get(line)?.pop() ?? usual)));
}

const ended = (text: string, ending: string) => (text === "" || text.endsWith("\n") ? text : text + ending);

/** At the end of the file, a side's last line may have no ending. */
export function textOf({ session, base, above }: Section, { take, text = "" }: Choice): string {
  const both = base ? ended(session, withEndingsOf(above + session + base, "\n")) + base : session;
  if (take !== "edit") return { session, base, both }[take];
  return withEndingsOf(both.includes("\n") ? both : above, both.endsWith("\n") ? ended(text, "\n") : text);
}

/** The whole file. Undefined until each conflict has a choice. */
export function settledText(parts: Parts, choices: Choices): string | undefined {
  const chosen = sectionsOf(parts).map((section) => {
    const choice = choices[section.key];
    return choice && textOf(section, choice);
  });
  if (chosen.includes(undefined)) return undefined;
  const texts = chosen.values();
  return parts.map((part) => ("merged" in part ? part.merged : texts.next().value)).join("");
}

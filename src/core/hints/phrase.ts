import { type ActionName, commands, flags, type OptionName, type ValuesOf, type Wording } from "./actions.ts";

/** Parts are stored with a failure. Text is never parsed, so a user's text cannot become an action. */
export type Part =
  string | { readonly do: ActionName; readonly with: readonly string[] } | { readonly option: OptionName };

/** Whoever a phrase is worded for. Without a wording, that is a user of the command line. */
export interface Reader {
  readonly wording?: Wording;
}

/** Text with actions and options in it. As a plain string, it has the command line's words. */
export class Phrase {
  readonly parts: readonly Part[];

  constructor(parts: readonly Part[]) {
    this.parts = parts;
  }

  wordedFor({ wording }: Reader): string {
    return this.parts.reduce<string>((text, part) => {
      if (typeof part === "string") return text + part;
      const own = wording && ownWords(part, wording);
      if (own) return text + own;
      if ("option" in part && !wording) return text + flags[part.option].flag;
      const command = ["offshoot", ...commandWords(part)].filter(Boolean).join(" ");
      // A command after a colon ends its sentence, and is easier to copy without quotes.
      return text + (text.endsWith(": ") ? command : `'${command}'`);
    }, "");
  }

  toString(): string {
    return this.wordedFor({});
  }
}

const commandWords = (part: Exclude<Part, string>) =>
  "option" in part ? [flags[part.option].command, flags[part.option].flag] : call(commands[part.do], part.with);

function ownWords(part: Exclude<Part, string>, wording: Wording) {
  if ("option" in part) return wording[part.option];
  const words = wording[part.do];
  return typeof words === "function" ? call<string | null>(words, part.with) : words;
}

/** `action` has checked the values against this action's parameters, which the types cannot follow through storage. */
const call = <Words>(words: (...values: never[]) => Words, values: readonly string[]) => words(...(values as never[]));

/** As in: phrase`End it with ${action("stop", name)}, or leave out ${option("here")}.` */
export function phrase(texts: TemplateStringsArray, ...values: (Phrase | string | number | null | undefined)[]) {
  const inserted = values.map((value) => (value instanceof Phrase ? value.parts : [String(value)]));
  return new Phrase(texts.flatMap((text, index) => [text, ...(inserted[index] ?? [])]).filter(Boolean));
}

export const action = <Name extends ActionName>(name: Name, ...values: ValuesOf<Name>): Phrase =>
  new Phrase([{ do: name, with: values.map((value) => value ?? "") }]);

export const option = (name: OptionName): Phrase => new Phrase([{ option: name }]);

/** Another version may have stored an action that this one does not have. */
export const isKnown = (part: Part): boolean =>
  typeof part === "string" || ("option" in part ? Object.hasOwn(flags, part.option) : Object.hasOwn(commands, part.do));

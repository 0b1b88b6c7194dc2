// Puts what the user typed after a command's name into its prompt and its shell commands, always as text.
import { badInput } from "../../core/errors.ts";
import { shellWord } from "../../exec/shell-word.ts";
import type { LoadedCommand } from "./list.ts";

const placeholder = /\\\$(?=\d|ARGUMENTS)|\$\$|\$ARGUMENTS\[(\d+)\]|\$(\d+)(?!\w)|\$([A-Za-z_]\w*)|\$\{([A-Z_]+)\}/g;

export class CommandArguments {
  /** Whether any placeholder has taken an argument. */
  wasUsed = false;
  readonly #typed: string;
  readonly #words: readonly string[];
  readonly #named = new Map<string, string>();
  /** Values that do not come from what was typed. */
  readonly #variables: ReadonlyMap<string, string>;
  readonly #firstIndex: number;
  readonly #isCodex: boolean;

  constructor(command: LoadedCommand, typed: string, variables: ReadonlyMap<string, string>) {
    this.#typed = typed;
    this.#words = wordsOf(typed);
    this.#variables = variables;
    this.#isCodex = command.format === "codex";
    // Codex counts from 1, as Claude Code did. Claude Code now counts from 0, and a file written for that uses `$0`.
    this.#firstIndex = !this.#isCodex && /(?<!\\)\$0(?!\w|[.,]\d)|\$ARGUMENTS\[0\]/.test(command.body) ? 0 : 1;
    for (const [index, name] of command.argumentNames.entries()) this.#named.set(name, this.#words[index] ?? "");
    if (this.#isCodex) this.#readNamed(command);
  }

  /** A Codex prompt's `$FILE` is given as `FILE=value`, and is required. */
  #readNamed({ name, body }: LoadedCommand): void {
    for (const word of this.#words) {
      const [, key, value = ""] = /^([A-Z][A-Z0-9_]*)=(.*)$/s.exec(word) ?? [];
      if (key) this.#named.set(key, value);
    }
    const wanted = Array.from(body.matchAll(/(?<!\$)\$([A-Z][A-Z0-9_]*)\b/g), ([, key = ""]) => key);
    const missing = [...new Set(wanted)].filter((key) => key !== "ARGUMENTS" && !this.#named.has(key));
    if (missing.length === 0) return;
    const example = missing.map((key) => `${key}="…"`).join(" ");
    throw badInput(`/${name} needs a value for ${missing.join(", ")}.`, `Give each, as in: /${name} ${example}`);
  }

  /** A numbered placeholder with no argument stays as it is, since it may be a price. */
  fillText(text: string): string {
    return text.replace(placeholder, (...match: string[]) => {
      const [written = ""] = match;
      if (written === "\\$") return "$";
      return this.#valueOf(match) ?? written;
    });
  }

  /** Each value is set as a variable, and its placeholder becomes a reference. So the shell never parses a value. */
  fillScript(script: string): string {
    const values: string[] = [];
    const reference = (text: string, quote: string) =>
      text.replace(placeholder, (...match: string[]) => {
        // In `awk '{print $1}'` the number is the program's own.
        const value = quote === "'" && match[2] && text.includes("{") ? undefined : this.#valueOf(match);
        if (value === undefined) return match[0] ?? "";
        if (!quote && match[0] === "$ARGUMENTS") return '"$@"';
        const variable = `\${offshoot_argument_${values.push(value)}}`;
        return quote === '"' ? variable : `${quote}"${variable}"${quote}`;
      });
    const filled = script.replace(/'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"\\])+/gs, (piece) =>
      reference(piece, /^['"]/.exec(piece)?.[0] ?? ""),
    );
    const assignments = values.map((value, index) => `offshoot_argument_${index + 1}=${shellWord(value)}`);
    return [["set", "--", ...this.#words.map(shellWord)].join(" "), ...assignments, filled].join("\n");
  }

  #valueOf([, index, number, bare, braced]: readonly (string | undefined)[]): string | undefined {
    const name = bare ?? braced ?? "";
    if (this.#variables.has(name)) return this.#variables.get(name);
    const position = index ? Number(index) : number ? Number(number) - this.#firstIndex : undefined;
    const named = name === "ARGUMENTS" ? this.#typed : this.#named.get(name);
    const absent = this.#isCodex && number?.length === 1 && number !== "0" ? "" : undefined;
    const value = position === undefined ? named : (this.#words[position] ?? absent);
    this.wasUsed ||= value !== undefined;
    return value;
  }
}

/** Splits at spaces, except within quotes. A quote that starts no word or value, as in `it's`, is a plain character. */
function wordsOf(typed: string): string[] {
  return Array.from(
    typed.matchAll(/([\w-]+=)?(?:"([^"]*)"|'([^']*)'|“([^“”]*)”)(?!\S)|\S+/g),
    ([word, key = "", double, single, curly]) => {
      const quoted = double ?? single ?? curly;
      return quoted === undefined ? word : key + quoted;
    },
  );
}

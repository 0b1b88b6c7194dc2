import type { Git } from "./git.ts";

export interface ConfigEntry {
  /** The section and the name are in lower case, as git lists them. */
  readonly key: string;
  readonly value: string;
}

interface ListedEntry extends ConfigEntry {
  readonly scope: string;
  readonly file: string | undefined;
}

export class GitConfig {
  readonly entries: readonly ListedEntry[];
  readonly #values = new Map<string, string[]>();

  private constructor(entries: readonly ListedEntry[]) {
    this.entries = entries;
    for (const { key, value } of entries) this.#values.get(key)?.push(value) ?? this.#values.set(key, [value]);
  }

  /** Returns no settings if git cannot read them. The command that needs them then reports why. */
  static async read(git: Git): Promise<GitConfig> {
    const list = ["config", "--list", "-z", "--show-scope", "--show-origin"];
    const listed = (await git.text(list, { allow: "any" })).matchAll(
      /([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g,
    );
    const entries = Array.from(listed, ([, scope = "", origin = "", key = "", value = "true"]) => {
      return { key, value, scope, file: origin.match(/^file:(.*)$/s)?.[1] };
    });
    // The last `core.hooksPath` is the one with which `Git` turns hooks off.
    const ours = entries.findLast(({ key }) => key === "core.hookspath");
    return new GitConfig(entries.filter((entry) => entry !== ours));
  }

  keys(): Iterable<string> {
    return this.#values.keys();
  }

  all(key: string): readonly string[] {
    return this.#values.get(key) ?? [];
  }

  get(key: string): string | undefined {
    return this.all(key).at(-1);
  }

  isOn(key: string): boolean {
    return !/^(false|no|off|0|)$/i.test(this.get(key) ?? "");
  }
}

const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

export function configText(entries: readonly ConfigEntry[]): string {
  const sections = entries.map(({ key, value }) => {
    const [, section, subsection, name] = key.match(/^([^.]+)(?:\.(.*))?\.([^.]+)$/s) ?? [];
    return `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n\t${name} = ${quoted(value)}\n`;
  });
  return sections.join("");
}

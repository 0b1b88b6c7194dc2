// Keeps secrets out of one export: it replaces those in the conversation, and refuses over one in a file.
import type { Entry } from "../../core/entries.ts";
import { refused } from "../../core/errors.ts";
import { type BytePath, nameOf, toText } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { masksIn, type Secrets } from "../../core/secrets/masking.ts";
import { findSecrets, printedVariablesIn, windowsOf } from "../../core/secrets/rules.ts";
import { isEnvFileName, isSampleValue, type Secret, secretsInEnvFile } from "../../core/secrets/values.ts";
import { decodeText, encodingOf, listSome, plural } from "../../core/text/text.ts";
import type { KeepUnpublished } from "./published.ts";

/** Each secret that is remembered is sought in all that follows, so a log of a million tokens must not add them all. */
const maxRemembered = 500;

/** Shorter than this, the end of a title is as likely to match the start of a secret by chance. */
const shortestStub = 6;

const isTemplate = (name: string) => /example|sample|template|dist|defaults/i.test(name);

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.entries(value).flat().flatMap(stringsIn) : [];
}

/** The file's name turns on the rule for npm's tokens. */
const secretsSaidIn = async (text: string) => [...(await findSecrets(text, ".npmrc")), ...printedVariablesIn(text)];

export class SecretGuard {
  /** The values of the session's environment and of its local `.env` files. */
  readonly #known: Secrets;
  /** The known secrets, and values that look like one. A value recognised by its context may also appear alone. */
  #suspected: Secrets;
  readonly #replaced: string[] = [];
  readonly #refusals = new Map<string, string>();
  /** The files whose only secrets are already in the repository. */
  readonly #published = new Set<string>();

  constructor(known: Secrets) {
    this.#known = known;
    this.#suspected = known;
  }

  /** Remembers the secrets in a record of the conversation. */
  async learn(record: unknown): Promise<void> {
    this.#remember(await secretsSaidIn(stringsIn(record).join("\n")));
  }

  /** Remembers the secrets in a file that is left out, since the conversation may have shown it. */
  async learnFile(bytes: Buffer, { isSettings }: { isSettings: boolean }): Promise<void> {
    for await (const text of windowsOf(bytes)) this.#remember(await secretsSaidIn(text));
    if (isSettings) this.#remember(secretsInEnvFile(decodeText(bytes)));
  }

  #remember(found: readonly Secret[]): void {
    const room = this.#known.all.length + maxRemembered - this.#suspected.all.length;
    if (room > 0) this.#suspected = this.#suspected.with(found.slice(0, room));
  }

  /** `record` with a mask for each secret in any of its strings. */
  async mask<Value>(record: Value): Promise<Value> {
    const before = stringsIn(record).join("\n");
    const masked = this.#suspected.with(await secretsSaidIn(before)).maskJson(record);
    const added = masksIn(stringsIn(masked).join("\n"));
    for (const mask of masksIn(before)) if (added.includes(mask)) added.splice(added.indexOf(mask), 1);
    for (const mask of added) this.#replaced.push(mask.split(":")[1] ?? "");
    return masked;
  }

  /** A provider refuses a signed part whose text has changed, so such a part loses its signature. */
  async maskEntry(entry: Entry): Promise<Entry> {
    // What a prompt carries is in no export, so a secret in it is not one that was replaced.
    const masked = await this.mask(entry.kind === "user" ? { ...entry, carried: undefined } : entry);
    if (masked.kind !== "assistant" || entry.kind !== "assistant") return masked;
    const parts = masked.parts.map((part, index) =>
      JSON.stringify(part) === JSON.stringify(entry.parts[index]) ? part : { ...part, metadata: undefined },
    );
    return { ...masked, parts };
  }

  /** A title is the start of a prompt, so it can end with the start of a secret. */
  maskTitle(title: string): Promise<string> {
    const start = title.replace(/…$/, "");
    const length = this.#suspected.settledLength(start);
    return this.mask(start !== title && start.length - length >= shortestStub ? `${start.slice(0, length)}…` : title);
  }

  /** Masks an attached text file or a command's whole output. Returns the same buffer if it has no secret. */
  async maskText(bytes: Buffer): Promise<Buffer> {
    const isWide = encodingOf(bytes) !== "utf-8";
    const text = isWide ? decodeText(bytes) : bytes.toString("latin1");
    const masked = await this.mask(text);
    return masked === text ? bytes : Buffer.from(masked, isWide ? "utf8" : "latin1");
  }

  /** Checks content that cannot be masked, because it must stay byte for byte. `what` names it in a refusal. */
  async check(what: string, bytes: Buffer, file?: { path: BytePath; keepUnpublished: KeepUnpublished }): Promise<void> {
    if (this.#refusals.has(what)) return;
    const name = nameOf(file?.path ?? "");
    const isSettings = isEnvFileName(name) && !isTemplate(name);
    for await (const text of windowsOf(bytes)) {
      const found = [
        ...this.#known.foundIn(text).filter(({ value }) => !(isTemplate(name) && isSampleValue(value))),
        ...(await findSecrets(text, file?.path ?? what)),
        ...(isSettings ? secretsInEnvFile(text).filter(({ value }) => !isSampleValue(value)) : []),
      ];
      if (found.length === 0) continue;
      const values = found.map(({ value }) => value);
      const [value] = file ? await file.keepUnpublished(values, file.path) : values;
      const secret = found.find((each) => each.value === value);
      if (secret) return this.refuse(what, secret.name);
      this.#published.add(toText(file?.path ?? ""));
    }
  }

  refuse(what: string, why: string): void {
    this.#refusals.set(what, why);
  }

  /** Throws if anything that was checked holds a secret. */
  async throwIfRefused(sessionName: string): Promise<void> {
    if (this.#refusals.size === 0) return;
    // A file's name can be the secret.
    const places = await this.mask(Array.from(this.#refusals, ([what, why]) => `${what} (${why})`));
    throw refused(
      `The export would carry what looks like a secret, in ${listSome(places)}. Nothing was written.`,
      phrase`An export has every step's files, so deleting it now is not enough. Export a fork from before it (${action("fork", sessionName, "REF")}), or the conversation alone with ${option("markdown")}. If it may be shared, add ${option("keepSecrets")}.`,
    );
  }

  get warnings(): string[] {
    const [count, names] = [this.#replaced.length, listSome([...new Set(this.#replaced)])];
    const published = listSome([...this.#published]);
    return [
      ...(count > 0 ? [`Replaced ${plural(count, "secret")} in the conversation: ${names}.`] : []),
      ...(published ? [`What looks like a secret was kept in ${published}, since the repository has it already.`] : []),
    ];
  }
}

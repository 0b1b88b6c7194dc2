// A subfolder's instructions go into the history when the agent first touches a file there. In the system prompt they
// would change what was sent before, to which providers bind their caches and a model's reasoning.
import {
  appliesTo,
  folderInstructions,
  ruleInstructions,
  type StartingInstructions,
} from "../../agents/instructions/find.ts";
import { type Instructions, maxTotalInstructionChars } from "../../agents/instructions/load.ts";
import { checkpointSource } from "../../agents/sources/checkpoint.ts";
import { describeInstructions } from "../../agents/system-prompt.ts";
import { backgroundIn } from "../../core/context/background.ts";
import { contextOf } from "../../core/context/context.ts";
import type { Background, Entry } from "../../core/entries.ts";
import { ancestorsOf, toBytePath } from "../../core/files.ts";
import { listSome } from "../../core/text/text.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { NewEntry } from "../journal.ts";
import { pathsTouchedIn } from "./touched.ts";

/** Each run has one of these, and reads a folder's or a rule's files once. */
export class SubfolderInstructions {
  readonly #runtime: SandboxRuntime;
  readonly #sandboxId: string;
  readonly #starting: StartingInstructions;
  readonly #loaded = new Map<unknown, readonly Instructions[]>();

  constructor(runtime: SandboxRuntime, sandboxId: string, starting: StartingInstructions) {
    this.#runtime = runtime;
    this.#sandboxId = sandboxId;
    this.#starting = starting;
  }

  /** A note with the instructions that the latest calls have come under, unless the model has them all. */
  async notesAfter(entries: readonly Entry[]): Promise<NewEntry[]> {
    const recent = recentCalls(entries);
    if (recent.length === 0) return [];
    const sandbox = await openSandbox(this.#runtime, this.#sandboxId);
    const found = await this.#instructionsFor(sandbox, pathsTouchedIn(recent, sandbox.folder));
    if (found.length === 0) return [];

    const secrets = await secretsOf(this.#runtime, this.#sandboxId);
    const sent = new Set(backgroundIn(entries).map(({ text }) => text));
    const background: Background[] = [];
    let room = maxTotalInstructionChars;
    for (const instructions of found) {
      const text = secrets.mask(describeInstructions(instructions));
      if (sent.has(text) || text.length > room) continue;
      sent.add(text);
      room -= text.length;
      background.push({ about: instructions.file, text });
    }
    const files = listSome(background.map(({ about }) => about));
    return files
      ? [{ kind: "note", text: `The instructions in ${files} hold for that part of the project.`, background }]
      : [];
  }

  async #instructionsFor(sandbox: Sandbox, touched: readonly string[]): Promise<Instructions[]> {
    const { notify } = this.#runtime.caller;
    const checkpoint = await loadCheckpoint(sandbox);
    const found: Instructions[] = [];
    const load = async (key: unknown, read: () => Promise<Instructions[]>) => {
      const instructions = this.#loaded.get(key) ?? (await read());
      this.#loaded.set(key, instructions);
      found.push(...instructions);
    };
    for (const checkout of sandbox.checkouts) {
      const files = filesOf(checkpoint, checkout);
      const prefix = checkout.record.dir && `${checkout.record.dir}/`;
      const paths = touched.flatMap((path) => (path.startsWith(prefix) ? path.slice(prefix.length) : []));
      // An ignored folder is no `folder` in the tree, so the instructions of a package in node_modules are not read.
      const kindAt = (path: string) => files.tree.get(toBytePath(path))?.kind;
      const folders = new Set(
        paths.flatMap((path) => [...ancestorsOf(path), path]).filter((path) => kindAt(path) === "folder"),
      );
      let source: ReturnType<typeof checkpointSource> | undefined;
      for (const folder of folders) {
        await load(prefix + folder, () => {
          source ??= checkpointSource(checkout, files);
          return folderInstructions(source, folder, notify);
        });
      }
      const existing = paths.filter(kindAt);
      for (const rule of this.#starting.pathRules) {
        const isOurs = !rule.source.isRepository || rule.file.name.startsWith(prefix);
        if (isOurs && appliesTo(rule, existing)) await load(rule, () => ruleInstructions(rule, notify));
      }
    }
    return found.filter(({ text }) => !this.#starting.instructions.some((each) => each.text === text));
  }
}

/**
 * The last two replies and what follows them, as far as the model is sent them. One would not do: a request that was
 * sent early knew nothing of the files that its command changed.
 */
function recentCalls(entries: readonly Entry[]): Entry[] {
  const isReply = ({ kind }: Entry) => kind === "assistant";
  const last = entries.findLastIndex(isReply);
  if (last < 0) return [];
  const first = entries.findLastIndex((entry, index) => index < last && isReply(entry));
  const recent = entries.slice(first < 0 ? last : first);
  if (!recent.some(({ kind }) => kind === "tool_result")) return [];
  const start = recent.some(({ kind }) => kind === "compaction") ? contextOf(entries).start : 0;
  return entries.slice(Math.max(start, entries.length - recent.length));
}

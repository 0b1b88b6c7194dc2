// The files that a prompt can name with `@`, and their content for the model.
import assert from "node:assert";
import { lstatSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, orUndefined } from "../../core/errors.ts";
import { isLeaf } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { type Mention, type MentionedFile, mentionsIn } from "../../core/text/mentions.ts";
import { listSome } from "../../core/text/text.ts";
import { accessTo } from "../../loop/calls/sandbox-access.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sandboxIdOf } from "../find.ts";

/** Four files of the size at which `read` stops, which is about 50,000 tokens. */
export const maxMentionedChars = 200_000;
export const maxMentionedFiles = 30;

export interface NamedBytes {
  readonly name: string;
  readonly bytes: Uint8Array;
}

const readAccess = (runtime: LoopRuntime, session: SessionRecord, sandbox: Sandbox): SandboxAccess =>
  accessTo({ runtime, journal: { session, entries: [] } }, sandbox, () => assert.fail("Nothing is written here."));

/** The session's work files. Listing them writes no folder, takes no checkpoint and waits for no run. */
export async function mentionableFiles(runtime: LoopRuntime, session: SessionRecord): Promise<string[]> {
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  if (sandbox.hasFolder) {
    const { listFiles } = await import("../../tools/files/list.ts");
    return (await listFiles(readAccess(runtime, session, sandbox), sandbox.folder)).map(({ name }) => name);
  }
  const checkpoint = await loadCheckpoint(sandbox);
  return sandbox.checkouts.flatMap((checkout) =>
    [...filesOf(checkpoint, checkout).tree.entries()].flatMap(([path, node]) =>
      isLeaf(node) ? checkout.display(path) : [],
    ),
  );
}

/** What `read` gives for each file that `text` mentions. A file that is cut or left out costs a notice. */
export async function readMentions(
  runtime: LoopRuntime,
  session: SessionRecord,
  text: string,
  signal: AbortSignal = new AbortController().signal,
): Promise<NamedBytes[]> {
  const mentions = mentionsIn(text);
  if (mentions.length === 0 || !session.sandboxId) return [];
  const { notify } = runtime.caller;
  const sandbox = await readySandbox(runtime, session.sandboxId, signal);
  const meant = mentions.flatMap((mention) => fileMeant(mention, sandbox.folder, session.settings.subfolder) ?? []);
  const wanted = new Map(meant.map((file) => [nameOf(file), file]));

  const files: NamedBytes[] = [];
  const overLimit: string[] = [];
  let room = maxMentionedChars;
  for (const [index, [name, file]] of [...wanted].entries()) {
    signal.throwIfAborted();
    const found =
      index < maxMentionedFiles
        ? await readOne(runtime, session, sandbox, file, signal).catch((error: unknown) => {
            // What the tool says after its first sentence is advice for a model.
            notify(`@${name} is not attached: ${messageOf(error).replace(/(?<=\.) (?!Did you mean).*/s, "")}`);
            return null;
          })
        : undefined;
    if (found === null) continue;
    if (found === undefined || found.text.length > room) {
      overLimit.push(name);
      continue;
    }
    room -= found.text.length;
    if (isCut(found.text, file)) notify(`Only a part of ${name} is attached. The agent can read the rest.`);
    files.push({ name, bytes: found.media ?? Buffer.from(found.text) });
  }
  if (overLimit.length > 0) notify(`The message has no room for ${listSome(overLimit)}. The agent can read the rest.`);
  return files;
}

const nameOf = ({ path, lines }: MentionedFile) => (lines ? `${path}:${lines.first}-${lines.last}` : path);

/** `read` ends with a note if it has shortened a line, or stopped early. It also says where a range's file goes on. */
function isCut(text: string, { lines }: MentionedFile): boolean {
  const next = /^\[There is more\b\D*(\d+)/m.exec(text)?.[1];
  return /^\[Lines that end in/m.test(text) || (next !== undefined && (!lines || Number(next) <= lines.last));
}

/** A path starts at the top of the folder, as completion writes it, or else where the user started the session. */
function fileMeant({ readings, looksLikePath }: Mention, folder: string, subfolder = "."): MentionedFile | undefined {
  const candidates = readings.flatMap((file) => [file, { ...file, path: join(subfolder, file.path) }]);
  const found = candidates.find(({ path }) => orUndefined(() => lstatSync(resolve(folder, path))));
  return found ?? (looksLikePath ? readings.at(-1) : undefined);
}

async function readOne(
  runtime: LoopRuntime,
  session: SessionRecord,
  sandbox: Sandbox,
  { path, lines }: MentionedFile,
  signal: AbortSignal,
): Promise<{ text: string; media?: Uint8Array }> {
  const [{ read }, { prepareAttachment }] = await Promise.all([
    import("../../tools/read.ts"),
    import("../../tools/attachments.ts"),
  ]);
  const tracker = await SecretTracker.of(sandbox);
  tracker.expect(path);
  const secrets = tracker.current();
  let media: Uint8Array | undefined;
  const output = await read.handler(
    { path, offset: lines?.first, limit: lines && lines.last - lines.first + 1 },
    {
      signal,
      secrets,
      sessionId: session.id,
      metadata: {},
      entries: [],
      toolCallId: "",
      idempotencyKey: newId(),
      hasSandbox: true,
      sandbox: readAccess(runtime, session, sandbox),
      onOutput() {},
      // The image is only checked here, so that a damaged one costs a notice. It is stored with the prompt.
      attach(name, bytes) {
        media = bytes;
        return prepareAttachment(name, bytes, async () => "");
      },
    },
  );
  return { text: secrets.mask(typeof output === "string" ? output : output.text), media };
}

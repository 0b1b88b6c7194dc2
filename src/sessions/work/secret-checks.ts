import { OffshootError } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import { action, option, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { masksIn } from "../../core/secrets/masking.ts";
import { listSome, listWithReasons } from "../../core/text/text.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { readObjects } from "../../sandbox/git/objects.ts";
import { isFileMode, versionsIn } from "../../sandbox/git/trees.ts";
import { changedContents, gainsOf } from "../../sandbox/merging/changed-contents.ts";
import { plaintextAmong } from "../../sandbox/merging/plaintext.ts";
import { type Candidate, type Leak, leakFinder } from "../../sandbox/secrets/leaks.ts";
import type { Owner } from "./owner.ts";
import type { CheckedWork } from "./saved-work.ts";

/** Refuses work that adds a secret, a copy of a local secret file, or a mask. */
export async function checkNoSecrets({ sessionName }: Owner, sandbox: Sandbox, work: CheckedWork): Promise<void> {
  const { checkout, files, changes, start } = work;
  if (changes.length === 0) return;
  await checkEncrypted(work);
  const byPath = new Map(changes.map((change) => [change.path, change]));
  const masks = new Map<BytePath, string[]>();
  async function* candidates(): AsyncGenerator<Candidate> {
    for await (const [path, bytes] of changedContents(checkout, files, changes)) {
      const { id = "", status } = byPath.get(path) ?? {};
      const found = masksOf(bytes);
      if (found.length > 0) masks.set(path, found);
      yield { path, bytes, id, isNew: status === "A" };
    }
  }
  const leaks = await (await leakFinder(sandbox)).find(checkout.objects, start.commit, candidates());
  const where = phrase`In ${action("path", sessionName)}`;
  if (leaks.length > 0) {
    const hint = phrase`${where}, take the secret out, or delete the file, or ignore it and 'git rm --cached' it. If it is meant to be committed, use ${option("allowSecrets")}.`;
    throw new OffshootError("secret_found", `The work would commit secrets: ${described(work, leaks)}.`, hint);
  }
  const masked = (await gainsOf(checkout, changes, masks, masksOf)).flatMap(([path, added]) =>
    added.length > 0 ? { path, reason: [...new Set(added)].join(", ") } : [],
  );
  if (masked.length > 0) {
    const hint = phrase`${where}, put back what the mask replaced, or read the value from its variable. If it is meant to be there, use ${option("allowSecrets")}.`;
    const message = `The work has a mask in place of a secret: ${described(work, masked)}.`;
    throw new OffshootError("secret_found", message, hint);
  }
}

async function checkEncrypted({ checkout, files, tree, changes }: CheckedWork): Promise<void> {
  const written = changes.filter(({ mode }) => isFileMode(mode));
  const paths = (await plaintextAmong(checkout, files, tree, written)).map(checkout.display);
  if (paths.length === 0) return;
  throw new OffshootError(
    "secret_found",
    `${listSome(paths, 50)} would be committed unencrypted, since your git lacks the filter that .gitattributes names.`,
    `Set that up in ${checkout.userFolder}, as with 'git-crypt unlock', then try again.`,
  );
}

/** Checks work that lands with its history, where a file remains even after a later commit has deleted it. */
export async function checkNoSecretsInCommits(sandbox: Sandbox, work: CheckedWork, remedy: Phrase): Promise<void> {
  const { checkout, parents, start, changes } = work;
  if (parents.every((parent) => start.bases.includes(parent))) return;
  const git = checkout.objects;
  const own = [...parents, "--not", ...start.bases, "--"];
  const list = ["rev-list", "--objects", "--filter=object:type=blob", ...own];
  const checked = new Set(changes.map(({ id }) => id));
  const lines = (await git.run(list)).stdout.toString("latin1").matchAll(/^(\w+) (.+)$/gm);
  const blobs = Array.from(lines, ([, id = "", path = ""]) => ({ id, path })).filter(({ id }) => !checked.has(id));
  async function* candidates(): AsyncGenerator<Candidate> {
    if (blobs.length === 0) return;
    const inBase = await versionsIn(git, start.commit);
    for await (const [{ id, path }, bytes] of readObjects(git, blobs, ({ id }) => id))
      yield { id, path, bytes, isNew: !inBase.has(path) };
  }
  const finder = await leakFinder(sandbox);
  const leaks = await finder.find(git, start.commit, candidates());
  for (const path of await plaintextAmong(checkout, work.files, work.tree, blobs))
    leaks.push({ path, reason: "not encrypted" });
  const inMessages = finder.namesIn(await git.text(["rev-list", "--format=%B", ...own]));
  const places = [described(work, leaks), inMessages.length > 0 && `a commit's message (${listSome(inMessages)})`];
  if (!places.some(Boolean)) return;
  const hint = phrase`${remedy} If they are meant to land, use ${option("allowSecrets")}.`;
  const message = `Earlier commits of the work have secrets: ${places.filter(Boolean).join(", ")}.`;
  throw new OffshootError("secret_found", message, hint);
}

/** Few files have any mask, so few are decoded. */
const masksOf = (bytes: Buffer): string[] => (bytes.includes("[secret:") ? masksIn(bytes.toString("latin1")) : []);

const described = ({ checkout }: CheckedWork, leaks: readonly Leak[]): string =>
  listWithReasons(leaks, { display: checkout.display, most: 50 });

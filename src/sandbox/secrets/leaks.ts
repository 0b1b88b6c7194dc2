// Finds a session's secrets in files that are about to leave its sandbox.
import { type BytePath, nameOf, toText } from "../../core/files.ts";
import { isSampleValue, type Secret, secretsInEnvFile } from "../../core/secrets/values.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import type { Git } from "../git/git.ts";
import { isMeantToBeLocal, isSample } from "../local/classes.ts";
import {
  maxSecretFileBytes,
  originalOf,
  type SecretFile,
  secretFilesUpTo,
  secretsInFile,
} from "../local/secret-files.ts";
import { SecretTracker } from "./tracker.ts";

/** One version of a work file. */
export interface Candidate {
  readonly path: BytePath;
  readonly bytes: Buffer;
  /** Git's id for the content. */
  readonly id: string;
  /** The base does not have this path. */
  readonly isNew: boolean;
}

export interface Leak {
  readonly path: BytePath;
  /** Such as "holds API_KEY". It never has the secret itself. */
  readonly reason: string;
}

/** The finder knows the sandbox's latest checkpoint, and all the secret files that it has ever had. */
export async function leakFinder(sandbox: Sandbox) {
  const files = await secretFilesUpTo(sandbox.runtime, sandbox.record.checkpointId);
  const tracked = (await SecretTracker.of(sandbox)).current();
  const secrets = tracked.with([...files.flatMap(secretsInFile), ...files.flatMap(privateKeyIn)]);

  /** What the commit `base` has already, anywhere, is no leak. */
  async function find(git: Git, base: string, candidates: AsyncIterable<Candidate>): Promise<Leak[]> {
    const inBase = new Map<string, boolean>();
    const isInBase = async (found: string) => {
      // Git takes no pattern in UTF-16.
      const text = found.replaceAll("\0", "");
      const args = ["grep", "--quiet", "--fixed-strings", "-f", "-", base, "--"];
      if (!inBase.has(text)) inBase.set(text, (await git.run(args, { input: text, allow: [1] })).code === 0);
      return inBase.get(text);
    };
    const leaks = new Map<BytePath, string>();
    for await (const candidate of candidates) {
      const names = new Set<string>();
      for (const { name, value } of valuesIn(candidate))
        if (!names.has(name) && !(await isInBase(value))) names.add(name);
      const original = candidate.isNew ? originalOf(candidate, files) : undefined;
      const isCopy = original !== undefined && !(await hasBlob(git, base, candidate.id));
      if ((!isCopy && names.size === 0) || (await isEncrypted(git, candidate.id))) continue;
      const copy = original === candidate.path ? "was a local file" : `a copy of ${toText(original ?? "")}`;
      leaks.set(candidate.path, isCopy ? copy : `holds ${[...names].join(", ")}`);
    }
    return Array.from(leaks, ([path, reason]) => ({ path, reason }));
  }

  /** The variables whose secrets a commit's message holds. */
  function namesIn(message: string): string[] {
    const found = secrets.foundIn(message).filter(({ value }) => !isSampleValue(value));
    return [...new Set(found.map(({ name }) => name))];
  }

  function valuesIn({ path, bytes, isNew }: Candidate): Secret[] {
    const found = secrets.foundIn(bytes);
    // The file may have been made and committed by one command, and so never have been local in a checkpoint.
    if (isNew && isMeantToBeLocal(path) && bytes.length <= maxSecretFileBytes)
      found.push(...secretsInEnvFile(bytes.toString()));
    // A `.env` is often copied from a sample, whose values then seem to have been copied from it.
    const isSamples = (value: string) => isSample(path) && isSampleValue(value);
    // Git searches by lines, and each line of a value is found by itself.
    return found.filter(({ value }) => !value.includes("\n") && !isSamples(value));
  }

  return { find, namesIn };
}

function privateKeyIn({ path, bytes }: SecretFile): Secret[] {
  const keys = bytes.toString().match(/-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+/g) ?? [];
  return keys.map((value) => ({ name: toText(nameOf(path)), value }));
}

const hasBlob = async (git: Git, commit: string, id: string): Promise<boolean> =>
  (await git.text(["ls-tree", "-r", "--full-tree", commit])).includes(id);

/** Git-crypt is there so that secrets can be committed. */
const isEncrypted = async (git: Git, id: string): Promise<boolean> =>
  (await git.run(["cat-file", "blob", id])).stdout.toString("latin1", 0, 10) === "\0GITCRYPT\0";

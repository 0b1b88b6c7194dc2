// What a model is shown in order to draft a message. All of it is masked, and bounded however large the work is.
import type { Secrets } from "../../../core/secrets/masking.ts";
import { clip, decodeText } from "../../../core/text/text.ts";
import type { DiffRange, WorkRange } from "../diff.ts";
import type { SavedWork } from "../saved-work.ts";

const maxReadBytes = 4 * 1024 * 1024;
const maxDiffChars = 40_000;
const minFileChars = 400;
const maxPrompts = 8;
const maxPromptChars = 1500;
const maxTemplateChars = 4000;
const recentCommits = 15;

export interface Material {
  readonly ranges: readonly WorkRange[];
  /** The changed files, as the plain message lists them. */
  readonly files: string;
  readonly prompts: readonly string[];
  readonly withTemplate: boolean;
}

/** `roomChars` is what the model's window has for the diff. */
export async function showMaterial(material: Material, secrets: Secrets, roomChars: number): Promise<string> {
  const { ranges, files, prompts, withTemplate } = material;
  // Text is masked before it is cut, since half a secret would not be found.
  const shown = (text: string, maxChars: number) => clip(secrets.mask(text), maxChars);
  const work = ranges[0]?.work;
  const [patches, subjects, template] = await Promise.all([
    Promise.all(ranges.map(startOfPatch)),
    work ? recentSubjects(work) : [],
    work && withTemplate ? pullRequestTemplate(work) : "",
  ]);
  const chosen = prompts.filter((_, index) => index === 0 || index > prompts.length - maxPrompts);
  const sections = {
    recent_commit_subjects: subjects.map((subject) => shown(subject, 100)).join("\n"),
    template: shown(template, maxTemplateChars),
    requests: chosen.map((prompt) => shown(prompt, maxPromptChars)).join("\n---\n"),
    files,
    diff: shareAmongFiles(secrets.mask(patches.join("")), Math.min(maxDiffChars, roomChars)),
  };
  return Object.entries(sections)
    .flatMap(([tag, text]) => (text.trim() ? `<${tag}>\n${text.trim()}\n</${tag}>` : []))
    .join("\n\n");
}

async function startOfPatch({ git, from, to }: DiffRange): Promise<string> {
  // Git calls a file over the threshold binary, so that one generated file does not use up what is read.
  const args = ["diff-tree", "-r", "--patch", "--find-renames", "--irreversible-delete", from, to];
  const child = git.with({ config: ["core.bigFileThreshold=512k"] }).spawn(args);
  child.stderr.resume();
  const chunks: Buffer[] = [];
  let bytes = 0;
  // Leaving the loop closes the pipe, which ends git.
  for await (const chunk of child.stdout as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxReadBytes) break;
  }
  const patch = Buffer.concat(chunks).toString();
  return patch.slice(0, patch.lastIndexOf("\n") + 1);
}

/** Cuts a patch to `maxChars`. Small files stay whole and large ones share the rest, so a lock file crowds out nothing. */
export function shareAmongFiles(patch: string, maxChars: number): string {
  const files = patch.split(/^(?=diff --git )/m).slice(0, Math.ceil(maxChars / minFileChars));
  const lengths = files.map(({ length }) => length).sort((a, b) => a - b);
  let [room, share] = [maxChars, maxChars];
  for (const [index, length] of lengths.entries()) {
    share = Math.floor(room / (lengths.length - index));
    if (length > share) break;
    room -= length;
  }
  return files.map((file) => (file.length <= share ? file : `${clip(file, share - 1)}\n`)).join("");
}

/** The commits from before the session show the repository's style. Its own would only show ours. */
async function recentSubjects({ checkout, files: { state } }: SavedWork): Promise<string[]> {
  const args = ["log", "--no-merges", "--no-show-signature", "--format=%s", `--max-count=${recentCommits}`];
  return state.base ? checkout.objects.lines([...args, state.base, "--"]) : [];
}

/** The folders in which GitHub, Gitea and Forgejo look for a template, besides the root. */
const templateFolders = [".github/", ".gitea/", ".forgejo/", "docs/"];

async function pullRequestTemplate({ checkout: { objects: git }, tree }: SavedWork): Promise<string> {
  const entries = await git.fields(["ls-tree", "-z", "--full-tree", tree, "--", ".", ...templateFolders]);
  const pattern = /^100\d+ blob (\w+)\t(?:[^/]+\/)?pull_request_template(?:\.md|\.txt)?$/i;
  const [blob] = entries.flatMap((entry) => pattern.exec(entry)?.[1] ?? []);
  return blob ? decodeText((await git.run(["cat-file", "blob", blob])).stdout) : "";
}

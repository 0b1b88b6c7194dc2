// What a client's agent is told about where it works. Clients cut instructions at about 2,000 characters.
import type { Failure } from "../core/errors.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { sandboxIdOf } from "../sessions/find.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

export interface BranchInfo {
  readonly name: string;
  readonly branch: string;
  /** The branch that the session started from, or a description if there was none. */
  readonly base: string;
  readonly subfolder?: string;
}

export async function branchInfoOf(runtime: SandboxRuntime, session: SessionRecord): Promise<BranchInfo> {
  const { branch, baseBranch } = (await openSandbox(runtime, sandboxIdOf(session))).main.record;
  const { name, settings } = session;
  return { name, branch: branch ?? "", base: baseBranch ?? "the user's HEAD", subfolder: settings.subfolder };
}

export const howToReview = (name: string): string =>
  `The user reviews the work with \`offshoot diff ${name}\` and lands it with \`offshoot merge ${name}\``;

/** This rule comes first, since Codex shows a model only the first line until the model looks for the tools. */
const firstRule = "Do all work on this repository with this server's read, write, edit, bash, grep and glob.";

const rules = [
  "Your other file and shell tools act on the user's own checkout, where your changes are not, and which you must leave alone.",
  "Give paths relative to the repository's root.",
  "Every change is checkpointed, so make no backups. To get out of a dead end, find an entry with log and rewind to it. To try two ways, fork and switch.",
  "Ignored files, such as dependencies and databases, are forked and rewound too, but never merged.",
  "A part of a result that starts with [Offshoot] is news about your session, such as a message from the user or files that they changed.",
];

const listed = (lead: string, points: readonly string[]) =>
  [`${firstRule} ${lead}`, ...points.map((point) => `- ${point}`)].join("\n");

export function instructions(where: BranchInfo, { resumed, allowMerge }: { resumed: boolean; allowMerge: boolean }) {
  const { name, branch, base, subfolder } = where;
  const start = resumed
    ? `You have resumed the branch ${branch} that this folder's last session left with work that ${base} lacks. Call status first, to see what is there.`
    : `You work on the branch ${branch} in a checkout of your own. It starts from ${base}, without the user's uncommitted changes.`;
  return listed(start, [
    ...rules,
    ...(subfolder ? [`The user is in the subfolder ${JSON.stringify(subfolder)}.`] : []),
    `${howToReview(name)} from their terminal. Tell them both commands when you finish; there is no need to commit.`,
    allowMerge ? "Call merge only when the user asks you to." : "Never merge or push the work yourself.",
  ]);
}

export const generalInstructions = listed(
  "You work on a branch and in a checkout of your own. Call status first: it names the branch, and says what is there.",
  rules,
);

export const refusal = ({ message, hint }: Failure): string => `${message}\n${hint}`;

export const cannotWork = (failure: Failure): string =>
  `Offshoot has no branch for you, and its tools will fail until this is fixed.\n${refusal(failure)}`;

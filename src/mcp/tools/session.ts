// The tools with which a client's agent does to its own session what the command line can do.
import { z } from "zod";
import { hasChanges, listChanges } from "../../core/file-changes.ts";
import { branchOf } from "../../core/names.ts";
import { clip, firstLine, listSome, plural } from "../../core/text/text.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { folderOf } from "../../sessions/files/folder.ts";
import { entryViews } from "../../sessions/history/read.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import { labelEntry } from "../../sessions/lifecycle/naming.ts";
import { rewindSession } from "../../sessions/rewind/rewind.ts";
import { commitSession } from "../../sessions/work/commit.ts";
import { diffSession } from "../../sessions/work/diff.ts";
import { mergeSession, nothingToMerge } from "../../sessions/work/merge.ts";
import { syncSession } from "../../sessions/work/sync.ts";
import { defineMcpTool, type McpTool } from "../tool.ts";
import { branchInfoOf, howToReview } from "../wording.ts";
import { formatEntry } from "./entries.ts";

export const maxPatchChars = 60_000;
const logEntries = 100;

const nothing = z.object({});
const ref = z.union([z.int(), z.string()]).describe("An entry's number from log, or a label.");
const short = (commit: string) => commit.slice(0, 10);

const status = defineMcpTool({
  name: "status",
  description:
    "Gives your branch, the folder of its sandbox, and the files that differ from the branch it started from. Edits made in that folder by other means are checkpointed.",
  schema: nothing,
  outputSchema: z.object({
    sessionId: z.string(),
    branch: z.string(),
    path: z.string().describe("The sandbox's folder."),
    resumed: z.boolean().describe("The server started on work that an earlier one had left."),
    changed: z.array(z.string()),
    news: z.array(z.string()).optional().describe("What has happened in the session that you did not do."),
  }),
  effect: "reads",
  async run(_, { runtime, mcpSession, session, signal }) {
    const path = await folderOf(runtime, session);
    await mcpSession.checkpoint(signal);
    const { name, branch, base } = await branchInfoOf(runtime, session);
    const changed = (await diffSession(runtime, session)).files.map((file) => file.path);
    const lines = [
      `branch   ${branch} from ${base}${mcpSession.resumed ? ", resumed" : ""}`,
      `session  ${name} (${session.id})`,
      `path     ${path}`,
      `changed  ${listSome(changed, 100) || "nothing"}`,
      ...(changed.length > 0 ? [`${howToReview(name)}.`] : []),
    ];
    return {
      text: lines.join("\n"),
      data: { sessionId: session.id, branch, path, resumed: mcpSession.resumed, changed },
    };
  },
});

const diff = defineMcpTool({
  name: "diff",
  description:
    "Shows all your work that is not merged yet, committed or not, as a patch. Ignored files are not in it. Read it before you finish.",
  schema: nothing,
  effect: "reads",
  async run(_, { runtime, session }) {
    const { files, patch, conflicts, leftOut } = await diffSession(runtime, session);
    const unsettled = conflicts.length > 0 ? [`Conflicts are not settled in ${listSome(conflicts, 100)}.`] : [];
    const notes = [...unsettled, ...describeLeftOut(leftOut)];
    if (files.length === 0) return ["There are no unmerged changes.", ...notes].join("\n");
    const counted = files.map(({ path, status, additions, deletions }) =>
      additions === null ? `${path} (${status}, binary)` : `${path} (${status}, +${additions} -${deletions})`,
    );
    const cut = patch.length > maxPatchChars ? "\n[The patch is cut here. Read the other files one by one.]" : "";
    const summary = `${plural(files.length, "file")}: ${listSome(counted, 100)}`;
    const masked = (await secretsOf(runtime, session.sandboxId)).mask(patch);
    return [summary, ...notes, clip(masked, maxPatchChars).trimEnd() + cut, `${howToReview(session.name)}.`].join(
      "\n\n",
    );
  },
});

const log = defineMcpTool({
  name: "log",
  description:
    "Lists your session's entries with their numbers, for rewind and fork. A call has the files as they were before it, and its result has them as it left them.",
  schema: nothing,
  effect: "reads",
  async run(_, { runtime, mcpSession, session, signal }) {
    await mcpSession.checkpoint(signal);
    const entries = await entryViews(runtime, session, { last: logEntries });
    const earlier = (entries[0]?.seq ?? 1) - 1;
    const lines = entries.map((entry) => formatEntry({ ...entry, text: firstLine(entry.text) }, 120));
    if (earlier > 0)
      lines.unshift(
        `[For the ${plural(earlier, "entry", "entries")} before these, call transcript on ${session.name}.]`,
      );
    return lines.join("\n");
  },
});

const label = defineMcpTool({
  name: "label",
  description: "Names the present moment, so that rewind and fork can take the name. Use it before a risky change.",
  schema: z.object({ text: z.string().describe("Such as 'tests-pass'. A label that exists is moved.") }),
  effect: "adds",
  async run({ text }, { runtime, mcpSession, session, signal }) {
    await mcpSession.checkpoint(signal);
    const [last] = await entryViews(runtime, session, { last: 1 });
    const { seq, labels = [] } = await labelEntry(runtime, session, last?.id ?? "", text);
    return `Entry ${seq} has the label ${JSON.stringify(labels[0])}.`;
  },
});

const rewind = defineMcpTool({
  name: "rewind",
  description:
    "Takes the files back to how they were at an entry, with ignored ones such as dependencies and databases. What is left behind is saved, and the user can bring it back. What commands did outside the sandbox stays as it is.",
  schema: z.object({ to: ref }),
  effect: "overwrites",
  async run({ to }, { runtime, mcpSession, session }) {
    // A server is never on a session in the user's own folder, and a model is given no way to consent for them.
    const { seq, warnings, ...changes } = await mcpSession.withoutNotices(() =>
      rewindSession(runtime, session, { at: to }),
    );
    const files = hasChanges(changes) ? `That changed ${listChanges(changes, 50)}.` : "No file changed.";
    const undo = `The user can take this back with \`offshoot rewind ${session.name} --undo\`.`;
    return [`Rewound to entry ${seq}. ${files}`, ...warnings, undo].join("\n");
  },
});

const fork = defineMcpTool({
  name: "fork",
  description:
    "Makes a new session and branch with the files of an entry, or of now, ignored ones included. You stay on your own branch, until you switch.",
  schema: z.object({ at: ref.optional() }),
  effect: "adds",
  async run({ at }, { runtime, mcpSession, session, signal }) {
    await mcpSession.checkpoint(signal);
    const { session: made, isExact } = await forkSession(runtime, session, { cut: at === undefined ? at : { at } });
    const { name, forkedFrom } = made;
    return [
      `Forked to ${branchOf(name)} at entry ${forkedFrom?.seq}. Call switch with that branch to work there.`,
      ...(isExact
        ? []
        : ["That entry's checkpoint does not hold every file, so some in the fork are missing or not of that moment."]),
      `The user can compare the two with \`offshoot diff ${session.name} ${name}\`, or put a model on it with \`offshoot run --session ${name} "…"\`.`,
    ].join("\n");
  },
});

const sync = defineMcpTool({
  name: "sync",
  description:
    "Commits your work, and merges into it what is new on the branch that it started from. Conflicts are left in your files, for you to settle.",
  schema: nothing,
  effect: "adds",
  async run(_, { runtime, mcpSession, session, signal }) {
    await mcpSession.checkpoint(signal);
    const { from, files, conflicts } = await mcpSession.withoutNotices(() => syncSession(runtime, session, { signal }));
    if (files.length + conflicts.length === 0) return `Your branch already has all that is on ${from}.`;
    const merged = `Merged ${from} into your branch. That changed ${listSome(files, 50) || "no files"}.`;
    if (conflicts.length === 0) return merged;
    return `${merged}\nThere are conflicts in ${listSome(conflicts, 100)}. Your side comes first between the markers. Edit each file to what it should be; there is no need to commit. One without markers is binary, or was deleted or renamed on one side. If that is right as it stands, ask the user to run: offshoot resolve ${session.name} PATH --take session|base`;
  },
});

const commit = defineMcpTool({
  name: "commit",
  description:
    "Commits your changes to your branch, without ignored files. It lands nothing, and checkpoints do not need it.",
  schema: z.object({ message: z.string().describe("A short subject, and after a blank line the reasons.") }),
  effect: "adds",
  async run({ message }, { runtime, session, signal }) {
    const { commit, branch, files, warnings } = await commitSession(runtime, session, { message, signal });
    const done =
      files.length === 0
        ? `There was nothing to commit: ${branch} is at ${short(commit)}.`
        : `Committed ${listSome(files, 50)} to ${branch} as ${short(commit)}.\n${howToReview(session.name)}.`;
    return [done, ...warnings].join("\n");
  },
});

const switchBranch = defineMcpTool({
  name: "switch",
  description:
    "Moves you onto another session's branch and files, if no other agent is on it. The branch that you leave is kept if it holds unmerged work, and otherwise goes. Your background commands end.",
  schema: z.object({ branch: z.string().describe("As the sessions tool lists it: session/NAME.") }),
  effect: "overwrites",
  async run({ branch }, { mcpSession, session }) {
    const outcome = await mcpSession.switchTo(branch);
    const left = branchOf(session.name);
    if (!outcome) return `This server works on ${left} already.`;
    const { name } = await mcpSession.session();
    const what = outcome === "kept" ? "stays as it is" : "is gone: it held no work";
    return `This server works on ${branchOf(name)} now.\n${left}, which it leaves, ${what}.\n${howToReview(name)}.`;
  },
});

export const mergeTool: McpTool = defineMcpTool({
  name: "merge",
  description:
    "Lands your work on the branch that it started from, in the user's own repository. Call it only when the user asks. If anything conflicts, nothing is changed.",
  schema: nothing,
  effect: "overwrites",
  async run(_, { runtime, session, signal }) {
    const { commit, files, into, warnings } = await mergeSession(runtime, session, { signal });
    const done = commit
      ? `Merged ${listSome(files, 50)} into ${into} as ${short(commit)}. You can keep working, and merge again.`
      : nothingToMerge({ into, warnings }, "your work");
    return [done, ...warnings].join("\n");
  },
});

export const sessionTools: readonly McpTool[] = [status, diff, log, label, rewind, fork, sync, commit, switchBranch];

import { z } from "zod";
import type { Agent, Subagent } from "../../agents/agent.ts";
import { notFound, OffshootError } from "../../core/errors.ts";
import { allChanged, combineChanges, hasChanges } from "../../core/file-changes.ts";
import { clip, listSome } from "../../core/text/text.ts";
import type { RunEvent } from "../../loop/events.ts";
import type { Journal } from "../../loop/journal.ts";
import { chooseAgent, repositoryPathOf } from "../../runs/settings.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { workOf } from "../../sandbox/merging/commits.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { getEntry, readEntries } from "../../store/conversation/threads.ts";
import { defineTool, type Tool, type ToolOutput } from "../../tools/tool.ts";
import type { RunResult } from "../../views/result.ts";
import { currentSandbox } from "../files/files-now.ts";
import type { Runtime } from "../runtime.ts";
import { childFor } from "./child.ts";

const maxReplyChars = 50_000;
export const maxPatchChars = 20_000;

export async function subagentTools(runtime: Runtime, parent: Journal, { subagents }: Agent): Promise<Tool[]> {
  const repository = await repositoryPathOf(runtime, parent.session);
  const hasFiles = parent.session.sandboxId !== null;
  const describe = async (subagent: Subagent) => {
    // The subagent's file may be gone by now. A call to it then gets an error result, but the run does not fail.
    const agent = await chooseAgent(runtime, repository, subagent.agent).catch((error: unknown) => {
      if (!(error instanceof OffshootError)) throw error;
      runtime.caller.notify(error.message);
      return { name: subagent.agent, description: undefined };
    });
    const files = hasFiles ? filesDescriptions[subagent.sandbox ?? "inherit"] : "";
    const knows =
      subagent.thread === "fork" ? "It sees this conversation." : "It sees only the prompt that you give it.";
    return {
      subagent,
      name: agent.name,
      line: [`- ${agent.name}:`, agent.description, knows, files].filter(Boolean).join(" "),
    };
  };
  const known = await Promise.all(subagents.map(describe));

  const start = defineTool({
    name: "subagent",
    description: `Hands a task to another agent, and gives its answer. Several calls in one reply run at the same time.\n${known.map(({ line }) => line).join("\n")}`,
    schema: z.object({
      agent: z.enum(known.map(({ name }) => name)),
      prompt: z.string().trim().min(1).describe("The task, with all that is needed to do it, and what to report."),
    }),
    // The tool holds no lock, since the child's own tools take it.
    files: "none",
    replay: "safe",
    async handler({ agent, prompt }, { idempotencyKey, signal, onOutput }) {
      const subagent = known.find(({ name }) => name === agent)?.subagent ?? { agent };
      const { session, row } = await childFor(runtime, parent, idempotencyKey, subagent, prompt);
      let resettingCrashes: Promise<void> | undefined;
      const onEvent = (event: RunEvent) => {
        if (event.type === "tool_start") onOutput(`${session.name}: ${event.tool} ${clip(event.input, 200)}\n`);
        // The parent stays at one step for the child's whole run, so the child's progress resets the parent's crash
        // count.
        if (event.type !== "entry" || !parent.session.crashes || resettingCrashes) return;
        resettingCrashes = parent.append([], { session: { crashes: null } });
        resettingCrashes.catch(() => {}); // A failure is thrown when the child's run ends.
      };
      const run = runtime.runs.attach(session, row, { signal, onEvent, untilIdle: true, isForParent: true });
      const result = await run.result.finally(() => resettingCrashes);
      return reportOn(runtime, parent.session, session, result);
    },
  });
  return hasFiles && subagents.some(({ sandbox }) => sandbox === "fork")
    ? [start, applyTool(runtime, parent)]
    : [start];
}

const filesDescriptions = {
  inherit: "It works on your files.",
  fork: "It works on a copy of your files, and hands back a diff, which leaves out ignored files.",
  none: "It has no files.",
};

async function reportOn(
  runtime: SandboxRuntime,
  parent: SessionRecord,
  child: SessionRecord,
  result: RunResult,
): Promise<ToolOutput> {
  const { status, question, error, usage } = result;
  if (question) {
    const text = `${question.text} (from the subagent ${child.name})`;
    const from = { sessionId: child.id, runId: question.runId ?? "", questionId: question.id };
    const asked = await getEntry(runtime.store.db, question.id);
    const target = asked?.kind === "question" ? asked.target : undefined;
    return { text, waitsOn: { from, wants: question.wants ?? "answer", target } };
  }
  const ending = status === "completed" ? "" : `[The subagent did not finish: ${error?.message ?? endings[status]}]`;
  const parts = [clip(result.text, maxReplyChars), ending];
  const shares = child.sandboxId === parent.sandboxId;
  const patch = child.sandboxId && !shares ? await patchOf(runtime, child, []) : undefined;
  if (patch?.length === 0) parts.push("[It changed no files.]");
  else if (patch) {
    const how = `These changes are in its own copy. To make them in yours, call apply with subagent "${child.name}".`;
    // The child may have secrets that its parent does not know.
    const masked = (await secretsOf(runtime, child.sandboxId)).mask(patch.toString());
    parts.push(`[${how}]\n${clip(masked, maxPatchChars)}`);
  }
  const entries = shares ? await readEntries(runtime.store.db, child.threadId) : [];
  const changes = combineChanges(
    entries.filter((entry) => entry.runId === result.runId && entry.kind === "tool_result"),
  );
  if (hasChanges(changes)) parts.push(`[It changed ${listSome(allChanged(changes), 30)}.]`);
  return {
    text: parts.filter(Boolean).join("\n\n") || "[It gave no answer.]",
    isError: status !== "completed",
    data: { sessionId: child.id },
    usage,
    changes: { changed: changes.changed.toSorted(), changedLocal: changes.changedLocal.toSorted() },
  };
}

const endings = {
  stopped: "it was stopped.",
  failed: "it failed.",
  waiting: "it is waiting.",
  max_turns: "it ran out of turns.",
  max_cost: "it ran out of budget.",
};

/** The patch of what a child with a forked sandbox has changed since it started. */
async function patchOf(runtime: SandboxRuntime, child: SessionRecord, format: readonly string[]): Promise<Buffer> {
  const [first] = await readEntries(runtime.store.db, child.threadId, {
    after: child.forkedFrom?.seq,
    upTo: (child.forkedFrom?.seq ?? 0) + 1,
  });
  const sandbox = await currentSandbox(runtime, child);
  const patches: Buffer[] = [];
  for (const checkout of sandbox.checkouts) {
    const treeAt = async (id?: string | null) =>
      (await workOf(checkout, filesOf(await loadCheckpoint(sandbox, id ?? undefined), checkout))).tree;
    const [from, to] = [await treeAt(first?.checkpointId), await treeAt()];
    const dir = checkout.display("");
    const prefixes = [`--src-prefix=a/${dir}`, `--dst-prefix=b/${dir}`];
    patches.push((await checkout.objects.run(["diff-tree", "-r", "--patch", ...prefixes, ...format, from, to])).stdout);
  }
  return Buffer.concat(patches);
}

const applyTool = (runtime: SandboxRuntime, parent: Journal) =>
  defineTool({
    name: "apply",
    description: "Makes a subagent's changes in your own files: all of them, or none if they no longer fit.",
    schema: z.object({ subagent: z.string().describe("The name that its answer gave.") }),
    files: "any",
    async handler({ subagent: name }, { sandbox }) {
      const child = await getSession(runtime.store.db, { name });
      // A fork of the parent has the child's answer in its history, and may use it too.
      const isOurs =
        child &&
        parent.entries.some((entry) => entry.kind === "assistant" && child.parent?.callKey.startsWith(entry.id));
      if (!child?.sandboxId || !isOurs || child.sandboxId === parent.session.sandboxId) {
        throw notFound(
          `No subagent named '${clip(name, 80)}' has handed you a diff.`,
          "Use the name that its answer gave.",
        );
      }
      const input = await patchOf(runtime, child, ["--binary"]);
      if (input.length === 0) return "It changed no files.";
      const { code, stderr } = await sandbox.git.run(["apply", "--whitespace=nowarn"], { input, allow: "any" });
      if (code === 0) return "Applied.";
      return {
        isError: true,
        text: `Nothing was changed, because the diff no longer fits your files. Make its changes by hand.\n${stderr.trim()}`,
      };
    },
  });

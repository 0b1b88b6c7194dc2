/// <reference lib="esnext.disposable" preserve="true" />
// The `offshoot` entry point. All that is exported here is public, and is kept.

import type { Skill } from "./agents/skills/skill.ts";
import type { Offshoot, OpenOptions } from "./library/offshoot.ts";
import type { Worker, WorkerOptions } from "./library/worker.ts";
import { inRootContext } from "./loop/root-context.ts";

export type { Backup } from "./admin/backup.ts";
export type { ModelContext } from "./agents/agent.ts";
export type { ExitReason, HookContext, Hooks, ToolHookContext } from "./agents/hooks.ts";
export type { Skill } from "./agents/skills/skill.ts";
export {
  ask,
  bash,
  blame,
  builtinTools,
  defineAgent,
  defineTool,
  edit,
  glob,
  grep,
  read,
  skill,
  write,
} from "./app/definitions/define.ts";
export type {
  AgentDefinition,
  BuiltinTool,
  CommandOutcome,
  Content,
  ContentPart,
  ModelChoice,
  SubagentDefinition,
  ToolContext,
  ToolDefinition,
  ToolResult,
  ToolSandbox,
  ToolSet,
} from "./app/definitions/types.ts";
export type {
  CommandContext,
  Extension,
  ExtensionApi,
  ExtensionContext,
  ExtensionEvent,
  SessionContext,
  Ui,
} from "./app/extensions/types.ts";
export type { AllowRule } from "./core/allow/rules.ts";
export { type ErrorCode, OffshootError } from "./core/errors.ts";
export type { SandboxShutdown } from "./core/settings.ts";
export type { Usage } from "./core/usage.ts";
export type { BisectCheck, Bisected, BisectOptions } from "./explore/bisect/search.ts";
export type { AgentTrace } from "./explore/blame/agent-trace.ts";
export type { BlameLine, LineRange } from "./explore/blame/result.ts";
export type { EntrantView as Entrant, RaceView as Race } from "./explore/race/view.ts";
export type { EventOptions, SessionEvent } from "./library/events.ts";
export type { RaceOptions, RaceProgress } from "./library/explore.ts";
export type { Host } from "./library/host/host.ts";
export type { HostedSession } from "./library/host/hosted-session.ts";
export type {
  AgentSummary,
  CloseOptions,
  CreateSessionOptions,
  HostOptions,
  ImportOptions,
  Offshoot,
  OpenOptions,
} from "./library/offshoot.ts";
export type { AnswerOptions, PromptOptions, RunOptions, SendOptions } from "./library/options.ts";
export type { Service } from "./library/service.ts";
export type { ForkOptions, Ref, RestoreOptions, Result, RewindOptions, Session } from "./library/session.ts";
export type { AddTaskOptions, TaskRef, Tasks, UpdateTaskOptions } from "./library/tasks.ts";
export type { Worker, WorkerOptions } from "./library/worker.ts";
export type { TimedPrompt } from "./runs/input/timed.ts";
export type { ListFilesOptions } from "./sessions/files/browse.ts";
export type { ListedSession, ListOptions } from "./sessions/history/list.ts";
export type { FileContents } from "./sessions/lifecycle/given-files.ts";
export type { SandboxMode, ThreadMode } from "./sessions/lifecycle/modes.ts";
export type { PullRequestOptions, PullRequestResult } from "./sessions/pull-requests/open.ts";
export type { PushOptions, PushResult } from "./sessions/pull-requests/push.ts";
export type { RestoreResult } from "./sessions/rewind/restore.ts";
export type { RewindResult } from "./sessions/rewind/rewind.ts";
export type { ServiceOptions } from "./sessions/services/services.ts";
export type { Diff } from "./sessions/work/diff.ts";
export type { GateOptions } from "./sessions/work/gate.ts";
export type { MergeOptions, MergeResult } from "./sessions/work/merge.ts";
export type { DraftOptions, MessageDraft } from "./sessions/work/messages/draft.ts";
export type { ResolveOptions, ResolveResult, TextResolution } from "./sessions/work/resolve.ts";
export type { SyncOptions, SyncResult } from "./sessions/work/sync.ts";
export type { ShownTask } from "./tasks/show.ts";
export type { TaskView as TaskInfo } from "./tasks/views.ts";
export type { McpServer } from "./tools/mcp/server.ts";
export type { FoundTranscript } from "./transcripts/discover.ts";
export type { Exported, ExportOptions } from "./transcripts/export.ts";
export type { EntryView as Entry } from "./views/entry.ts";
export type { PullRequestView as PullRequest } from "./views/pull-request.ts";
export type { SessionView as SessionInfo } from "./views/session.ts";

/** Opens the store, making it if need be. The rest of Offshoot is loaded here, so that importing it does nothing. */
export async function open(options: OpenOptions = {}): Promise<Offshoot> {
  return inRootContext(async () => (await import("./library/offshoot.ts")).openOffshoot(options));
}

/** Starts a Temporal worker, for the built-in agent, agent files, and the agents and extensions that it is given. */
export async function startWorker(options: WorkerOptions = {}): Promise<Worker> {
  return inRootContext(async () => (await import("./library/worker.ts")).startWorker(options));
}

/** Reads a folder that holds a `SKILL.md`, or a folder of such folders, for an agent's `skills`. */
export async function loadSkills(folder: string): Promise<Skill[]> {
  return (await import("./agents/skills/find.ts")).loadSkills(folder);
}
export type { Unmerged } from "./sandbox/merging/unmerged.ts";
export { type RemovalConsent, UnmergedWorkError } from "./sessions/removal/consent.ts";

// Everything that a lease can be taken on. The names are stored, and no other module builds or parses one.
//
// The resources are listed in the order in which they are taken. A process may wait only for one that comes later than
// all those it holds, so no two processes wait for each other. `tryAcquire` does not wait, and so is safe in any order.
// Several tasks, removals or landings are waited for in sorted order, and a session comes before its subagents.
import { type Expression, sql } from "kysely";

declare const brand: unique symbol;

/** The name of a lease: its kind, a colon, and what it is for. */
export type Resource = string & { readonly [brand]: true };

export type ResourceKind =
  | "server"
  | "worker"
  | "claim"
  | "launcher"
  | "conversation"
  | "recorder"
  | "sharing"
  | "race"
  | "thread"
  | "chat"
  | "use"
  | "service"
  | "port"
  | "task"
  | "import"
  | "removal"
  | "session"
  | "check"
  | "folder"
  | "sandbox"
  | "landings"
  | "mirror"
  | "login"
  | "doctor";

const resource = (kind: ResourceKind, ...ids: string[]) => [kind, ...ids].join(":") as Resource;

/** An HTTP server holds this for as long as it lives. */
export const serverResource = (serverId: string) => resource("server", serverId);

/** A runner's worker holds this, so a runner has at most one, and is online for as long as that worker lives. */
export const workerResource = (runnerId: string) => resource("worker", runnerId);

/** An MCP server holds this for as long as the sandbox, and so its branch, belongs to that server's client. */
export const claimResource = (sandboxId: string) => resource("claim", sandboxId);

/** Held by `offshoot claude` or `offshoot codex`, which can start the session's agent again after a rewind. */
export const launcherResource = (sessionId: string) => resource("launcher", sessionId);

/** Held by the recorder of one of an agent's own conversations, so that only one session is made for it. */
export const conversationResource = (key: string) => resource("conversation", key);

/** Held for as long as the session is open in an agent's own terminal. */
export const recorderResource = (sessionId: string) => resource("recorder", sessionId);

/** Held by a recorder whose agent is at work in the user's folder while another holds that, so that the other knows. */
export const sharingResource = (folder: string) => resource("sharing", folder);

/** The process that runs a race holds this. */
export const raceResource = (raceId: string) => resource("race", raceId);

/** The library's `runSession` holds this around the session's lease, to cover creating and shutting down its sandbox. */
export const threadResource = (threadId: string) => resource("thread", threadId);

/** Held while a request of `useChat` is compared with the session and stored, so that a repeat finds the first one's work. */
export const chatResource = (sessionId: string) => resource("chat", sessionId);

/** Marks a folder as in use by a person's own command. Each command has its own, so any number can run at once. */
export const useResource = (sandboxId: string, commandId: string) => resource("use", sandboxId, commandId);

/** Held by the process that keeps one of a sandbox's services up on a runner. */
export const serviceResource = (sandboxId: string, runnerId: string, serviceId: string) =>
  resource("service", sandboxId, runnerId, serviceId);

/** Held along with a service, for the port that it was given. */
export const portResource = (runnerId: string, port: number) => resource("port", runnerId, String(port));

/** Held for a change to a task that takes more than one transaction: starting a session, merging, archiving, removing. */
export const taskResource = (taskId: string) => resource("task", taskId);

/** Held while a session is imported into a repository. The name also owns the threads that the import has staged. */
export const importResource = (repositoryId: string) => resource("import", repositoryId);

/** Held while sessions leave a sandbox or come back to it, so that exactly one of them is the last, or the first. */
export const removalResource = (sandboxId: string) => resource("removal", sandboxId);

/** The right to advance a session or to change its conversation. */
export const sessionResource = (sessionId: string) => resource("session", sessionId);

/** Held while a race's check runs on an entrant, so that a stop knows that there is something to end. */
export const checkResource = (sessionId: string) => resource("check", sessionId);

/** Held while a session runs or rewinds in the user's own folder, so that only one does at a time. */
export const folderResource = (folder: string) => resource("folder", folder);

/** The right to change a sandbox: its folder, its checkpoint and its branches. */
export const sandboxResource = (sandboxId: string) => resource("sandbox", sandboxId);

/** Held while a merge lands. With two at once, git can give the work tree both and the branch only one. */
export const landingsResource = (repositoryId: string) => resource("landings", repositoryId);

/** Held while a runner fetches into its mirror of a repository. */
export const mirrorResource = (runnerId: string, repositoryId: string) => resource("mirror", runnerId, repositoryId);

/** Held while the sign-in to an MCP server is renewed or replaced. */
export const loginResource = (key: string) => resource("login", key);

/** `offshoot doctor` takes this to prove that the store can be written and locked. */
export const doctorResource = resource("doctor");

export const kindOf = (name: Resource) => name.split(":")[0] as ResourceKind;

/** The first id in the name: for a session's lease the session, and for a use the sandbox. */
export const idOf = (name: Resource): string => name.split(":")[1] ?? "";

/** As `kindOf`, for a column. */
export const columnHasKind = (column: string, kind: ResourceKind) =>
  sql<boolean>`${sql.ref(column)} like ${sql.lit(`${kind}:%`)}`;

/** As `idOf`, for a column that holds sessions' resources. */
export const sessionIdIn = (column: string): Expression<string> =>
  sql`substr(${sql.ref(column)}, ${sql.lit(sessionResource("").length + 1)})`;

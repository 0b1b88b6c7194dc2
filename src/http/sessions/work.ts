// Rewinding a session, and reading and landing its files.

import { badInput } from "../../core/errors.ts";
import { listFiles, readFileAt } from "../../sessions/files/browse.ts";
import { findEntry, findSession, rewindTargetOf } from "../../sessions/find.ts";
import { type SessionTree, sessionTrees } from "../../sessions/history/tree.ts";
import { restoreSession } from "../../sessions/rewind/restore.ts";
import { rewindSession } from "../../sessions/rewind/rewind.ts";
import { readConflict } from "../../sessions/work/conflicts.ts";
import { diffSession } from "../../sessions/work/diff.ts";
import { mergeSession } from "../../sessions/work/merge.ts";
import { draftMessage } from "../../sessions/work/messages/draft.ts";
import { resolveConflicts } from "../../sessions/work/resolve.ts";
import { syncSession } from "../../sessions/work/sync.ts";
import { entryAt } from "../../store/conversation/threads.ts";
import { asBadInput } from "../routing/errors.ts";
import { snake } from "../routing/snake.ts";
import { Name } from "../routing/wire.ts";
import { sessionRoute } from "./find.ts";
import { presentSession } from "./present.ts";
import type { Gate } from "./wire/gate.ts";
import * as wire from "./wire/work.ts";

export const workRoutes = [
  sessionRoute({
    on: "POST /v1/sessions/{id}/rewind",
    summary: "Take it and its files back to an entry",
    body: wire.Rewind,
    reply: wire.Rewound,
    async handle({ runtime, session, body }) {
      const { dry_run: dryRun, force, confirmed } = body;
      const place = rewindTargetOf(body, "Give one of to, before and undo.");
      const result = await rewindSession(runtime, session, place, { dryRun, force, confirmed }).catch(asBadInput);
      return { ...snake(result), session: await presentSession(runtime, session) };
    },
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/restore",
    summary: "Take only its files back to an entry",
    body: wire.Restore,
    reply: wire.Restored,
    async handle({ runtime, session, body }) {
      const { at, dry_run: dryRun, force, confirmed } = body;
      const result = await restoreSession(runtime, session, at, { dryRun, force, confirmed }).catch(asBadInput);
      return { ...snake(result), session: await presentSession(runtime, session) };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/tree",
    summary: "The family of forks, rewinds and subagents that it is in",
    reply: wire.Tree,
    async handle({ runtime, session }) {
      const present = async ({ session: member, attempts, forks }: SessionTree): Promise<wire.Tree> => ({
        session: await presentSession(runtime, member),
        attempts: attempts.map(snake),
        forks: await Promise.all(forks.map(present)),
      });
      const [root] = await sessionTrees(runtime, session);
      return present(root as SessionTree);
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/diff",
    summary: "Its unmerged work, or the difference between two moments",
    query: wire.DiffQuery,
    reply: wire.Diff,
    async handle({ runtime, session, query }) {
      const other = query.other === undefined ? undefined : await findSession(runtime, query.other, { exact: true });
      if (query.entry === undefined) return snake(await diffSession(runtime, session, { ...query, other }));
      if (query.at ?? query.since ?? other ?? query.live)
        throw badInput("entry names both ends of the diff.", "Leave out at, since, other and live.");
      const entry = await findEntry(runtime, session, query.entry);
      const previous = (await entryAt(runtime.store.db, entry.threadId, entry.seq - 1)) ?? entry;
      return snake(await diffSession(runtime, session, { at: entry.id, since: previous.id }));
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/files",
    summary: "List its files",
    query: wire.ListFilesQuery,
    reply: wire.Files,
    handle: async ({ runtime, session, query }) => ({ files: await listFiles(runtime, session, query) }),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/files/content",
    summary: "Get the bytes of one of them",
    query: wire.FilesQuery.extend({ path: Name }),
    replyType: "application/octet-stream",
    async handle({ runtime, session, query }) {
      const bytes = await readFileAt(runtime, session, query.path, query.at);
      return new Response(bytes, { headers: { "content-type": "application/octet-stream" } });
    },
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/draft",
    summary: "Have the model draft a commit message or a pull request, for a person to read",
    body: wire.DraftRequest,
    reply: wire.MessageDraft,
    handle: (call) => draftMessage(call.runtime, call.session, { ...call.body, signal: whileWanted(call) }),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/merge",
    summary: "Land its work",
    body: wire.Merge,
    reply: wire.Merged,
    handle: ({ runtime, session, body }) => mergeSession(runtime, session, withGateOptions(body)),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/sync",
    summary: "Merge the branch that it started from into it",
    body: wire.Sync,
    reply: wire.Synced,
    handle: ({ runtime, session, body }) => syncSession(runtime, session, withGateOptions(body)),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/conflict",
    summary: "Get both sides of a file whose conflicts are not settled",
    query: wire.ConflictQuery,
    reply: wire.ConflictedFile,
    handle: ({ runtime, session, query }) => readConflict(runtime, session, query.path),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/resolve",
    summary: "Settle its conflicts by taking one side, or with a text",
    body: wire.Resolve,
    reply: wire.Resolved,
    handle({ runtime, session, body: { take, text, ...which } }) {
      const how = text === undefined ? take && { take } : !take && { text };
      if (!how) throw badInput("There must be one way to settle them.", "Give one of take and text.");
      return resolveConflicts(runtime, session, { ...which, ...how }).catch(asBadInput);
    },
  }),
];

/** Aborts when the client has gone, or the server stops. */
export const whileWanted = ({
  request,
  server,
}: {
  request: Request;
  server: { stopping: AbortSignal };
}): AbortSignal => AbortSignal.any([request.signal, server.stopping]);

/** A body that extends `Gate`, under the names that the gate has for its fields. */
export const withGateOptions = <Body extends Gate>({ allow_markers, allow_secrets, ...rest }: Body) => ({
  ...rest,
  allowMarkers: allow_markers,
  allowSecrets: allow_secrets,
});

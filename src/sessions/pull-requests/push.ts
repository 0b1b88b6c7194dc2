// Pushes a session's HEAD. Only commits that it pushed itself are ever replaced.
import { crashPoint } from "../../core/crash-point.ts";
import { toFailure } from "../../core/errors.ts";
import { plural } from "../../core/text/text.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pin } from "../../sandbox/git/pins/pins.ts";
import { commitsUpTo } from "../../sandbox/merging/commits.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import { findBranch } from "../../sandbox/merging/target-branch.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { deletePush, getPullRequest, getPush, type PushRecord, putPush } from "../../store/files/pushes.ts";
import { recordLanding } from "../authorship/record.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import { type Destination, type DestinationOptions, findDestination } from "../remotes/destination.ts";
import { sendCommit } from "../remotes/send.ts";
import { applyUpdates, updateToCommit } from "../work/branches.ts";
import { type CommittedWork, type GateOptions, passGate, saveWork } from "../work/gate.ts";
import { type Owner, ownerOf } from "../work/owner.ts";
import type { SavedWork } from "../work/saved-work.ts";
import type { HeldSession } from "../work/sync.ts";
import { checkNoSecretsInTexts, checkPushable } from "./checks.ts";
import { adoptPullRequest } from "./find.ts";
import { rebaseIfNeeded } from "./rebase.ts";
import { refreshPullRequest } from "./report.ts";
import { checkoutsToPush, findRoute, hasChanges, othersTip, pullRequestFrom, type Route } from "./route.ts";
import { type ForEachCheckout, summarize } from "./summary.ts";

export interface PushOptions extends GateOptions, DestinationOptions {}

export interface Pushed {
  readonly remote: string;
  readonly branch: string;
  readonly commit: string;
  /** False if the remote had it already, or its pull request is merged and it has nothing new. */
  readonly updated: boolean;
}

export type PushResult = ForEachCheckout<Pushed>;

export async function pushSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: PushOptions = {},
  owner = ownerOf(session),
): Promise<PushResult> {
  await using lease = await holdWithFiles(runtime, session);
  await checkNoSecretsInTexts(runtime, sandboxIdOf(session), options);
  const routes: Route[] = [];
  for (const checkout of await checkoutsToPush(runtime, owner, sandboxIdOf(session))) {
    const destination = await findDestination(checkout, options);
    const pull = await lastKnownPullRequest(checkout, destination, options.signal);
    routes.push(await findRoute(checkout, destination, pull, { signal: options.signal }));
  }
  const { pushes, warnings } = await pushRoutes(runtime, { session, lease, owner }, routes, options);
  const results = pushes.map(({ route, pushed }) => [route.checkout, pushed] as const);
  return summarize(results, [...warnings, ...pushes.flatMap(describeEndedPullRequest)]);
}

function describeEndedPullRequest({ route: { pull }, work }: Push<Route>): string[] {
  if (!work || !pull || pull.status.state === "open") return [];
  return [`The pull request ${pull.status.url} is ${pull.status.state}, and does not get this push.`];
}

/** A push needs no token, so it makes do with the last answer if the forge gives none. */
async function lastKnownPullRequest(checkout: Checkout, destination: Destination, signal?: AbortSignal) {
  const { runtime } = checkout;
  const adopted = await adoptPullRequest(checkout, { signal }).catch(() => undefined);
  const known = await pullRequestFrom(checkout, destination);
  if (adopted || !known || known.status.state === "merged") return known;
  return refreshPullRequest(runtime, known, { signal }).catch((error: unknown) => {
    runtime.caller.notify(`The state of ${known.status.url} is not known. ${toFailure(error).message}`);
    return known;
  });
}

export interface Push<Each extends Route> {
  readonly route: Each;
  readonly pushed: Pushed;
  /** Undefined if its pull request is merged, and it has nothing new. */
  readonly work?: CommittedWork;
}

/** Every checkout passes the gate before any is pushed. The sandbox is not locked while the remote is waited for. */
export async function pushRoutes<Each extends Route>(
  runtime: SandboxRuntime,
  held: HeldSession,
  routes: readonly Each[],
  options: GateOptions,
): Promise<{ pushes: Push<Each>[]; warnings: string[] }> {
  const { works, warnings } = await commitForPush(runtime, held, routes, options);
  crashPoint("push_committed");
  const pushes: Push<Each>[] = [];
  for (const route of routes) {
    const { destination, tip, pull } = route;
    const work = works.get(route);
    if (work) await send(route, work.commit, options);
    const commit = work?.commit ?? `${pull?.status.commit}`;
    const pushed = { remote: destination.remote.name, branch: destination.branch, commit };
    pushes.push({ route, work, pushed: { ...pushed, updated: work !== undefined && commit !== tip } });
  }
  return { pushes, warnings };
}

async function commitForPush(runtime: SandboxRuntime, held: HeldSession, all: readonly Route[], given: GateOptions) {
  const { owner } = held;
  await using lock = await lockSandbox(runtime, sandboxIdOf(held.session));
  const due: [SavedWork, Route][] = [];
  for (const work of await saveWork(owner, lock)) {
    const route = all.find(({ checkout }) => checkout.position === work.checkout.position);
    if (route && (route.pull?.status.state !== "merged" || (await hasChanges(work, route.base?.target))))
      due.push([work, route]);
  }
  const works = new Map<Route, CommittedWork>();
  if (due.length === 0) return { works, warnings: [] };

  const warnings = await rebaseIfNeeded(held, lock, due, given);
  // The sync has checked the work against what was reviewed, and has changed its files since.
  const options = warnings.length > 0 ? { ...given, reviewed: undefined } : given;
  const routeOf = ({ position }: Checkout) => due.find(([{ checkout }]) => checkout.position === position)?.[1];
  // Measured against the remote, so that work which was merged only here is checked too.
  const findTarget = async (checkout: Checkout) =>
    routeOf(checkout) ? routeOf(checkout)?.base?.target : findBranch(checkout);
  for (const work of await passGate(owner, lock, options, findTarget)) {
    const route = routeOf(work.checkout);
    if (!route) continue;
    await checkPushable(owner, lock.sandbox, work, route, options);
    warnings.push(...describeLeftOut(work.leftOut), ...(await describeOthersCommits(owner, work, route)));
    works.set(route, work);
  }
  await applyUpdates(lock, [...works.values()].flatMap(updateToCommit));
  // Even a commit that was pinned before is copied again, in case the repository has lost it.
  for (const { checkout, commit } of works.values()) await pin(checkout, commit, []);
  await recordEditsByHand(lock, held);
  await recordLanding(lock, [...works.values()], { isDelivered: true });
  return { works, warnings };
}

async function describeOthersCommits({ name }: Owner, { checkout, start }: CommittedWork, { base, tip }: Route) {
  const others = base ? await commitsUpTo(checkout, start.bases, [base.target.tip, ...(tip ? [tip] : [])]) : [];
  if (others.length === 0) return [];
  return [
    `The push has ${plural(others.length, "commit")} that ${name} builds on, and that ${base?.target.branch} lacks.`,
  ];
}

async function send(route: Route, commit: string, { verify = true, signal }: GateOptions): Promise<void> {
  const { checkout, destination, tip } = route;
  const { db } = checkout.runtime.store;
  // While a pull request is open, its branch stays the one that is remembered.
  const isAside = destination.isChanged && (await getPullRequest(db, checkout))?.status.state === "open";
  const remember = async (record: PushRecord) => isAside || putPush(db, checkout, record);
  const { attempted, ...known } = { ...destination.record, theirs: othersTip(route), ...(!tip && { isCreated: true }) };
  const before = tip && tip === attempted ? { ...known, commit: tip } : known;
  if (commit === tip) return void (await remember({ ...before, commit }));

  const last = await getPush(db, checkout);
  await remember({ ...before, attempted: commit });
  const link = await sendCommit(destination, { commit, replaces: tip, verify, signal }).catch(async (error) => {
    // A branch that refuses its first push is not remembered.
    if (!before.commit) await (last ? putPush(db, checkout, last) : deletePush(db, checkout));
    throw error;
  });
  crashPoint("push_sent");
  await remember({ ...before, commit, link: link ?? before.link });
}

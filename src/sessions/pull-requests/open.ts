// Pushes a session's work, and opens its pull request or updates the one that it has.
import { crashPoint } from "../../core/crash-point.ts";
import { badInput, refused, toFailure, unsupported } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import type { PullRequestLink } from "../../core/pull-requests.ts";
import { checkText } from "../../forges/text.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getPullRequest, getPush } from "../../store/files/pushes.ts";
import { sandboxIdOf } from "../find.ts";
import { findDestination } from "../remotes/destination.ts";
import { describePullRequest } from "../work/messages/plain.ts";
import { type Owner, ownerOf } from "../work/owner.ts";
import { checkNoSecretsInTexts } from "./checks.ts";
import { withoutClosed } from "./closed.ts";
import { adoptPullRequest, findPullRequest, type Host, hostOf } from "./find.ts";
import { type Push, type PushOptions, pushRoutes } from "./push.ts";
import { readReport, refreshPullRequest, saveReport } from "./report.ts";
import { checkoutsToPush, findRoute, pullRequestFrom, type Route } from "./route.ts";
import { type ForEachCheckout, summarize } from "./summary.ts";

export interface PullRequestOptions extends PushOptions {
  /** By default a new pull request's are made from the session's title and files, and an existing one keeps its own. */
  readonly title?: string;
  readonly body?: string;
  /** Opens it as a draft. */
  readonly draft?: boolean;
  /** The branch to merge into. By default the remote's counterpart of the one that the session started from. */
  readonly base?: string;
}

/** On a host that is no known forge, `url` is the link that the remote printed, and nothing is opened. */
type Link = PullRequestLink | { readonly number: null; readonly url: string; readonly state: null };

export type OpenedPullRequest = Link & { readonly branch: string };
export type PullRequestResult = ForEachCheckout<OpenedPullRequest>;

type HostedRoute = Route & { readonly host: Host | undefined };

export async function openPullRequest(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: PullRequestOptions = {},
  owner = ownerOf(session),
): Promise<PullRequestResult> {
  checkText(options);
  await using lease = await holdWithFiles(runtime, session);
  await checkNoSecretsInTexts(runtime, sandboxIdOf(session), options);
  const routes: HostedRoute[] = [];
  for (const checkout of await checkoutsToPush(runtime, owner, sandboxIdOf(session)))
    routes.push(await hostedRoute(owner, checkout, options));
  const live = withoutClosed(runtime.caller, routes, ({ pull }) => pull?.status);
  const { pushes, warnings } = await pushRoutes(runtime, { session, lease, owner }, live, options);
  const results: [Checkout, OpenedPullRequest][] = [];
  // One repository's work may be merged or taken back, while another's goes on.
  const due = pushes.filter(({ work, route }) => route.pull || work?.changes.length);
  for (const push of due.length > 0 ? due : pushes) {
    const { checkout, destination, host, pull } = push.route;
    const link = host ? await openOrUpdate(owner, host, push, options) : await printedLink(push.route);
    if (options.draft && pull?.status.state === "open" && !pull.status.draft)
      warnings.push(`${link.url} was open for review already, and stays so.`);
    results.push([checkout, { ...link, branch: destination.branch }]);
  }
  return summarize(results, warnings);
}

/** The forge is asked before anything is pushed, so that a missing token or a closed pull request changes nothing. */
async function hostedRoute(owner: Owner, checkout: Checkout, options: PullRequestOptions): Promise<HostedRoute> {
  const destination = await findDestination(checkout, options);
  const host = await hostOf(checkout, destination, options.signal);
  const known = await pullRequestFrom(checkout, destination);
  if (!known) await checkNoOtherOpen(owner, checkout, options.signal);
  const pull = host && (await findPullRequest(checkout, host, destination, known, options.signal));
  const route = await findRoute(checkout, destination, pull, options);
  const { base } = route;
  if (host && base?.branch === destination.branch && host.head.owner === host.forge.repository.owner) {
    const hint = phrase`Give another ${option("branch")}, or push straight there with ${action("push", owner.sessionName)}.`;
    throw badInput(`A pull request cannot merge ${base.branch} into itself.`, hint);
  }
  if (host && !base) throw refused(`${host.place.remote} has no branch to merge into.`, "Push your main branch first.");
  return { ...route, host };
}

async function checkNoOtherOpen({ name }: Owner, checkout: Checkout, signal?: AbortSignal): Promise<void> {
  await adoptPullRequest(checkout, { signal }).catch(() => {});
  const other = await getPullRequest(checkout.runtime.store.db, checkout);
  if (!other || other.status.state === "merged") return;
  // One that was closed may have been reopened. A repository that is gone must not keep the work from another.
  const now = await refreshPullRequest(checkout.runtime, other, { signal }).catch((error: unknown) => {
    if (other.status.state === "open" && toFailure(error).code !== "not_found") throw error;
  });
  if (now?.status.state !== "open") return;
  const { status } = now;
  const hint = phrase`Leave out ${option("branch")} and ${option("remote")} to update it, or close it first.`;
  throw refused(`${name} has the pull request ${status.url} already, from ${status.branch}.`, hint);
}

async function openOrUpdate(owner: Owner, host: Host, { route, work }: Push<Route>, options: PullRequestOptions) {
  const { forge, head, place } = host;
  const { checkout, pull, base } = route;
  const { title, body, draft: isDraft = false } = options;
  let number = pull?.status.number;
  if (work && base && pull?.status.state === "open") {
    const changes = { title, body, base: base.branch === pull.status.base ? undefined : base.branch };
    if (Object.values(changes).some((value) => value !== undefined)) await forge.update(pull.status.number, changes);
  } else if (work && base) {
    const plain = await describePullRequest(owner, work);
    const text = { title: title ?? plain.title, body: body ?? plain.body, base: base.branch, isDraft };
    number = (await forge.open(head, text)).number;
    crashPoint("pull_request_opened");
  }
  const { status } = await saveReport(checkout.runtime, place, await readReport(forge, Number(number)));
  return { number: status.number, url: status.url, state: status.state };
}

async function printedLink({ checkout, destination }: Route): Promise<Link> {
  const { remote, branch } = destination;
  const url = (await getPush(checkout.runtime.store.db, checkout))?.link;
  if (url) return { number: null, url, state: null };
  throw unsupported(
    `${branch} was pushed, but ${remote.name} is on no forge that Offshoot knows, so no pull request was opened.`,
    "Open it there by hand. For GitHub Enterprise, Gitea or Forgejo, add the host to 'forges' in your own config.",
  );
}

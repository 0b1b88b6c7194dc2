// A strict stand-in for GitHub Enterprise Server, in the test's own process.
import { randomUUID } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { otherPersonsGit } from "../git.ts";
import { operationsOn } from "./operations.ts";
import { bareRepositories } from "./repositories.ts";
import { apiHandler, listen } from "./server.ts";

const users = { owner: "owner", me: "me", writer: "writer", reader: "reader", stranger: "stranger" };
const associations = { owner: "OWNER", me: "COLLABORATOR", writer: "COLLABORATOR", reader: "MEMBER", stranger: "NONE" };
const reviewStates = { approved: "APPROVED", changes_requested: "CHANGES_REQUESTED", commented: "COMMENTED" };
const conclusions = { pending: null, passed: "success", failed: "failure", skipped: "skipped" };

export async function startGitHub(root) {
  const state = {
    ...{ owner: "owner", name: "project", formerNames: [], token: `ghp_${randomUUID().replaceAll("-", "")}` },
    // The folder of each account's repository. A repository that moves keeps its folder.
    ...{ upstream: "owner", folders: new Map([["owner", "owner"]]) },
    permissions: { owner: "admin", me: "write", writer: "write", reader: "read", stranger: "none" },
    ...{ hasPullRequests: true, hasDrafts: true, isArchived: false },
    ...{ pulls: [], checkRuns: [], statuses: [], workflowRuns: [] },
    ...{ requests: [], faults: [], violations: [] },
  };
  const api = await listen((request, response) => handle(request, response));
  const storage = await listen((request, response) => {
    if (request.headers.authorization) state.violations.push("The token was sent to the host of the logs.");
    response.end(state.checkRuns.find(({ fields }) => request.url === `/${fields.id}?signature=1`)?.log);
  });
  Object.assign(state, { url: api.url, storageUrl: storage.url });
  const gitConfig = `[url "${root}/"]\ninsteadOf = ${api.url}/\n`;
  const git = otherPersonsGit(root, gitConfig);
  const repositories = bareRepositories(root, git, state.upstream, state.name);
  const handle = apiHandler(state, operationsOn(state, repositories));

  let ticks = 0;
  /** GitHub's times are in whole seconds. Each event gets its own, so that their order is known. */
  const now = () => new Date(Date.UTC(2024, 0, 1, 0, 0, ++ticks)).toISOString().replace(".000", "");

  /** Each list counts from 1, so that ids of different kinds collide, as they can on GitHub. */
  function post(number, list, as, body, fields) {
    const id = state.pulls.flatMap((pull) => pull[list]).length + 1;
    const html_url = `${api.url}/owner/project/pull/${number}#${list}-${id}`;
    const by = { user: { login: users[as] }, author_association: associations[as] };
    state.pulls[number - 1][list].push({ id, body, html_url, ...by, ...fields });
    return id;
  }

  function close(number, fields?) {
    Object.assign(state.pulls[number - 1], { state: "closed" }, fields);
    repositories.follow(state.pulls.filter((pull) => pull.state === "open"));
  }

  return {
    ...{ url: api.url, owner: state.owner, name: state.name, token: state.token, users, gitConfig, git, pageSize: 100 },

    say: (number, as, body) => post(number, "comments", as, body, { created_at: now() }),

    review(number, { as, verdict, body, comments }) {
      const fields =
        verdict === "pending" ? { state: "PENDING" } : { state: reviewStates[verdict], submitted_at: now() };
      const id = post(number, "reviews", as, body, fields);
      for (const { path, line, body, side = "RIGHT" } of comments) {
        const place = { path, line, side, diff_hunk: `@@ -0,0 +1,${line ?? 1} @@`, pull_request_review_id: id };
        post(number, "lineComments", as, body, { ...place, created_at: now() });
      }
      return id;
    },

    dismiss(number, id) {
      state.pulls[number - 1].reviews.find((review) => review.id === id).state = "DISMISSED";
    },

    /** A job of Actions. `workflow`, `isStatus`, `log` and `annotations` are only the stand-in's. */
    setCheck(commit, { name, state: result, summary, url, isStatus, workflow = 1, log, annotations = [] }) {
      if (isStatus) {
        const fields = { context: name, state: conclusions[result] ?? "pending", description: summary };
        state.statuses.push({ commit, fields: { ...fields, id: state.statuses.length + 1, target_url: url ?? null } });
        return;
      }
      const id = state.checkRuns.length + 1;
      state.workflowRuns.push({
        id,
        head_sha: commit,
        check_suite_id: id,
        workflow_id: workflow,
        event: "pull_request",
      });
      const fields = {
        ...{ id, name, head_sha: commit, check_suite: { id }, html_url: url ?? null },
        app: { slug: "github-actions", owner: { login: "github" } },
        status: result === "pending" ? "in_progress" : "completed",
        conclusion: conclusions[result],
        output: { title: summary || null, annotations_count: annotations.length },
      };
      state.checkRuns.push({ fields, log, annotations });
    },

    merge(number, method, deleteBranch) {
      const pull = state.pulls[number - 1];
      if (pull.state !== "open" || pull.draft)
        throw new Error("Only an open pull request that is no draft can be merged.");
      close(number, { mergeCommit: repositories.merge(pull, method) });
      if (deleteBranch) repositories.deleteBranch(pull.owner, pull.branch);
      return pull.mergeCommit;
    },

    close: (number) => close(number),
    protect: repositories.protect,

    pullRequests: () =>
      state.pulls.map(({ number, title, body = "", draft, base, branch, mergeCommit, ...pull }) => ({
        ...{ number, title, body, isDraft: draft, base, branch },
        state: mergeCommit ? "merged" : pull.state,
      })),

    fork(as) {
      repositories.fork(as);
      state.folders.set(as, as);
    },

    deleteFork(as) {
      state.folders.delete(as);
      for (const { number } of state.pulls.filter(({ owner }) => owner === as)) close(number);
    },

    rename(name) {
      state.formerNames.push(`${state.owner}/${state.name}`);
      symlinkSync(repositories.folderOf(state.upstream), join(root, state.upstream, `${name}.git`));
      state.name = name;
    },

    configure: (settings) => void Object.assign(state, settings),
    settle() {},

    /** What only the stand-in has. */
    extras: {
      /** Each has `method`, `path`, `headers`, `body`, and the `status` of its answer. */
      requests: state.requests,
      violations: state.violations,
      permissions: state.permissions,

      /**
       * Spoils the next `times` requests whose method and path match `on`. A fault is `"hang"`, `"hang in body"`,
       * `"reset"`, `"lose answer"` (once the request is carried out), an answer (`{status, headers, body}`), or just
       * `{headers}` to add to the real answer.
       */
      inject: (fault, { on = /./, times = 1 } = {}) => void state.faults.push({ fault, on, times }),

      expireToken: () => void Object.assign(state, { token: randomUUID() }),

      rateLimit({ seconds, secondary = false }) {
        const until = Date.now() + seconds * 1000;
        const headers = () =>
          secondary
            ? { "retry-after": Math.ceil((until - Date.now()) / 1000) }
            : { "x-ratelimit-remaining": 0, "x-ratelimit-reset": Math.ceil(until / 1000) };
        const message = secondary
          ? "You have exceeded a secondary rate limit."
          : "API rate limit exceeded for user ID 1.";
        state.limit = { until, headers, message };
      },

      /** Gives the repository to another account. */
      transfer(owner) {
        state.formerNames.push(`${state.owner}/${state.name}`);
        state.folders.delete(state.owner);
        state.folders.set(owner, state.upstream);
        state.owner = owner;
      },
    },

    stop() {
      for (const server of [api, storage]) server[Symbol.dispose]();
      expect(state.violations).toEqual([]);
    },
  };
}

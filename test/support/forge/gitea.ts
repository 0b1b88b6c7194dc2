// A repository and its people on the real Gitea that OFFSHOOT_TEST_GITEA names. Each test has its own, so all share one server.
import { randomBytes } from "node:crypto";
import { until } from "../world.ts";
import { otherPersonsGit } from "./git.ts";

const events = { approved: "APPROVED", changes_requested: "REQUEST_CHANGES", commented: "COMMENT", pending: "PENDING" };
const statuses = { pending: "pending", passed: "success", failed: "failure", skipped: "skipped" };

export async function startGitea(root) {
  const { origin: url, username, password } = new URL(process.env.OFFSHOOT_TEST_GITEA);
  const suffix = randomBytes(4).toString("hex");
  const roles = ["owner", "me", "writer", "reader", "stranger"];
  const users = Object.fromEntries(roles.map((role) => [role, `${role}-${suffix}`]));
  let repo = `/repos/${users.owner}/project`;

  /** A request as the server's administrator, or `as` one of `users`. */
  async function api(method, path, body?, as?) {
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" };
    const init = { method, headers: { ...headers, ...(as && { sudo: users[as] }) }, body: JSON.stringify(body) };
    const response = await fetch(`${url}/api/v1${path}`, init);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  const newToken = async (as, scopes) =>
    (await api("POST", `/users/${users[as]}/tokens`, { name: randomBytes(4).toString("hex"), scopes })).sha1;

  const settings = await until(() => api("GET", "/settings/api").catch(() => false), `Gitea at ${url}`);
  const pageSize = settings.max_response_items;
  for (const login of Object.values(users)) {
    const account = { username: login, email: `${login}@example.com`, password, must_change_password: false };
    await api("POST", "/admin/users", account);
  }
  await api("POST", "/user/repos", { name: "project", default_branch: "main" }, "owner");
  for (const [role, permission] of Object.entries({ me: "write", writer: "write", reader: "read" }))
    await api("PUT", `${repo}/collaborators/${users[role]}`, { permission });
  const token = await newToken("me", ["write:repository", "read:issue", "read:organization"]);
  const configWith = (secret) => `[http "${url}/"]\nextraHeader = Authorization: Basic ${btoa(secret)}\n`;
  const git = otherPersonsGit(root, configWith(`${username}:${password}`));

  return {
    ...{ url, owner: users.owner, name: "project", token, users, git, pageSize },
    gitConfig: configWith(`${users.me}:${token}`),

    say: (number, as, body) => api("POST", `${repo}/issues/${number}/comments`, { body }, as),

    async review(number, { as, verdict, body, comments }) {
      const placed = comments.map(({ path, line, body, side }) => ({
        ...{ path, body },
        [side === "LEFT" ? "old_position" : "new_position"]: line,
      }));
      const review = { event: events[verdict], body, comments: placed };
      return (await api("POST", `${repo}/pulls/${number}/reviews`, review, as)).id;
    },

    dismiss: (number, id) => api("POST", `${repo}/pulls/${number}/reviews/${id}/dismissals`, { message: "" }, "owner"),

    setCheck(commit, { name, state, summary, url: target_url }) {
      const status = { context: name, state: statuses[state], description: summary, target_url };
      return api("POST", `${repo}/statuses/${commit}`, status, "owner");
    },

    async merge(number, method, deleteBranch) {
      const path = `${repo}/pulls/${number}`;
      const how = { Do: method, delete_branch_after_merge: deleteBranch };
      // After a push, Gitea refuses until it has checked for conflicts in the background.
      const isEarly = (error) => /try again later/i.test(error.message) || Promise.reject(error);
      await until(async () => !(await api("POST", `${path}/merge`, how, "owner").catch(isEarly)), "the merge");
      return (await api("GET", path)).merge_commit_sha;
    },

    close: (number) => api("PATCH", `${repo}/pulls/${number}`, { state: "closed" }, "owner"),
    protect: (branch) => api("POST", `${repo}/branch_protections`, { rule_name: branch, enable_push: false }),

    async pullRequests() {
      const all = [];
      for (let page = 1; all.length === (page - 1) * pageSize; page++)
        all.push(...(await api("GET", `${repo}/pulls?state=all&sort=oldest&limit=${pageSize}&page=${page}`)));
      return all
        .map(({ number, title, body, draft, base, head, merged, state }) => ({
          ...{ number, title: title.replace(/^WIP: /, ""), body, isDraft: draft, base: base.ref, branch: head.label },
          state: merged ? "merged" : state,
        }))
        .sort((a, b) => a.number - b.number);
    },

    fork: (as) => api("POST", `${repo}/forks`, {}, as),
    deleteFork: (as) => api("DELETE", `/repos/${users[as]}/project`),

    async rename(name) {
      await api("PATCH", repo, { name });
      repo = `/repos/${users.owner}/${name}`;
    },

    configure: ({ hasPullRequests, isArchived }) =>
      api("PATCH", repo, { has_pull_requests: hasPullRequests, archived: isArchived }),

    /** Gitea takes note of the first push in the background. */
    settle: () => until(async () => !(await api("GET", repo)).empty, "the first push"),

    /** What only Gitea has. */
    extras: { api, newToken },

    stop() {},
  };
}

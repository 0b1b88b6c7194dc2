// What the stand-in does for each operation, by its id in GitHub's description. `state` is made in index.ts.

/** Ends an operation with an answer that is not a success. */
export class Refused extends Error {
  constructor(status, message, errors?) {
    super(message);
    this.answer = { status, fields: { message, ...(errors && { errors }) } };
  }
}

const invalid = (error) =>
  new Refused(422, "Validation Failed", [{ resource: "PullRequest", code: "custom", ...error }]);

function found(value) {
  if (!value) throw new Refused(404, "Not Found");
  return value;
}

export function operationsOn(state, repositories) {
  const pageOf = (owner = state.owner) => `${state.url}/${owner}/${state.name}`;
  const pullAt = (number) => found(state.hasPullRequests && state.pulls[number - 1]);
  const branchAt = (owner, branch) => repositories.commitOf(state.folders.get(owner), `refs/heads/${branch}`);
  const ownerOf = (pull) => [...state.folders].find(([, folder]) => folder === pull.owner)?.[0];

  const repositoryOf = (owner) => ({
    name: state.name,
    full_name: `${owner}/${state.name}`,
    owner: { login: owner },
    clone_url: `${pageOf(owner)}.git`,
    default_branch: "main",
    archived: state.isArchived,
    has_pull_requests: state.hasPullRequests,
  });

  function showPull(pull) {
    const { number, title, body, draft, branch, mergeCommit } = pull;
    const [owner, sha] = [ownerOf(pull), repositories.commitOf(state.upstream, `refs/pull/${number}/head`)];
    return {
      ...{ id: 1000 + number, number, title, draft, state: pull.state, body: body || null },
      html_url: `${pageOf()}/pull/${number}`,
      merged_at: mergeCommit ? "2024-01-01T00:00:00Z" : null,
      // Until a merge, this is a trial merge's commit.
      merge_commit_sha: mergeCommit ?? "f".repeat(40),
      head: { label: `${owner ?? "unknown"}:${branch}`, ref: branch, sha, repo: owner ? repositoryOf(owner) : null },
      base: { ref: pull.base, repo: repositoryOf(state.owner) },
    };
  }

  function checkFields({ title, body, base }) {
    if (title === "") throw invalid({ field: "title", code: "missing_field" });
    for (const [field, text, most] of [
      ["title", title, 256],
      ["body", body, 65_536],
    ])
      if ([...(text ?? "")].length > most)
        throw invalid({ message: `${field} is too long (maximum is ${most} characters)` });
    if (base !== undefined && !branchAt(state.owner, base)) throw invalid({ field: "base", code: "invalid" });
  }

  function checkCommit(ref, status) {
    if (!repositories.hasCommit(ref)) throw new Refused(status, `No commit found for SHA: ${ref}`);
  }

  const latestBy = (keyOf, items) => [...new Map(items.map((item) => [keyOf(item), item])).values()];
  const runAt = (id) => found(state.checkRuns.find(({ fields }) => fields.id === id));

  return {
    "repos/get": () => ({ fields: repositoryOf(state.owner) }),

    "repos/get-branch": ({ branch }) => ({
      fields: { name: branch, commit: { sha: found(branchAt(state.owner, branch)), author: null, committer: null } },
    }),

    "repos/get-collaborator-permission-level"({ username }) {
      if (state.permissions.me === "read")
        throw new Refused(403, "Must have push access to view collaborator permission.");
      const permission = found(state.permissions[username.toLowerCase()]);
      return { fields: { permission, role_name: permission, user: { login: username } } };
    },

    "pulls/get": ({ pull_number }) => ({ fields: showPull(pullAt(pull_number)) }),

    "pulls/list"({ state: wanted = "open", head }) {
      found(state.hasPullRequests);
      const isWanted = (pull) =>
        [pull.state, "all"].includes(wanted) && (!head || head === `${ownerOf(pull)}:${pull.branch}`);
      return { items: state.pulls.filter(isWanted).map(showPull).reverse() };
    },

    "pulls/create"(_, { head, base, title = "", body, draft = false }) {
      found(state.hasPullRequests);
      if (state.isArchived) throw new Refused(403, "Repository was archived so is read-only.");
      const [owner, branch] = head.includes(":") ? head.split(":") : [state.owner, head];
      checkFields({ title, body, base });
      if (!state.folders.has(owner) || !branchAt(owner, branch)) throw invalid({ field: "head", code: "invalid" });
      const pull = { number: state.pulls.length + 1, state: "open", owner: state.folders.get(owner), branch, base };
      if (state.pulls.some((other) => ["state", "owner", "branch", "base"].every((key) => other[key] === pull[key])))
        throw invalid({ message: `A pull request already exists for ${owner}:${branch}.` });
      if (!repositories.isAhead(pull)) throw invalid({ message: `No commits between ${base} and ${branch}` });
      if (draft && !state.hasDrafts)
        throw invalid({ message: "Draft pull requests are not supported in this repository." });
      state.pulls.push(Object.assign(pull, { title, body, draft, comments: [], reviews: [], lineComments: [] }));
      repositories.createRef(pull);
      repositories.follow(state.pulls.filter((each) => each.state === "open"));
      return { status: 201, fields: showPull(pull) };
    },

    "pulls/update"({ pull_number }, changes) {
      const pull = pullAt(pull_number);
      checkFields(changes);
      if (changes.base && pull.state === "closed")
        throw invalid({ message: "Cannot change the base branch of a closed pull request." });
      return { fields: showPull(Object.assign(pull, changes)) };
    },

    "issues/list-comments": ({ issue_number }) => ({ items: pullAt(issue_number).comments }),
    "pulls/list-reviews": ({ pull_number }) => ({ items: pullAt(pull_number).reviews }),
    "pulls/list-review-comments": ({ pull_number }) => ({ items: pullAt(pull_number).lineComments }),

    "checks/list-for-ref"({ ref, filter = "latest" }) {
      checkCommit(ref, 422);
      const runs = state.checkRuns.map(({ fields }) => fields).filter(({ head_sha }) => head_sha === ref);
      const items = latestBy(
        (run) => (filter === "all" ? run.id : `${run.check_suite.id} ${run.name}`),
        runs,
      ).reverse();
      return { items, wrap: (check_runs) => ({ total_count: items.length, check_runs }) };
    },

    "checks/get": ({ check_run_id }) => ({ fields: runAt(check_run_id).fields }),
    "checks/list-annotations": ({ check_run_id }) => ({ items: runAt(check_run_id).annotations }),

    "repos/get-combined-status-for-ref"({ ref }) {
      checkCommit(ref, 404);
      const statuses = state.statuses.filter(({ commit }) => commit === ref).map(({ fields }) => fields);
      const items = latestBy(({ context }) => context, statuses);
      return { items, wrap: (page) => ({ sha: ref, total_count: items.length, statuses: page }) };
    },

    "actions/list-workflow-runs-for-repo"({ head_sha }) {
      const items = state.workflowRuns.filter((run) => run.head_sha === head_sha);
      return { items, wrap: (workflow_runs) => ({ total_count: items.length, workflow_runs }) };
    },

    "actions/download-job-logs-for-workflow-run"({ job_id }) {
      if (runAt(job_id).log === undefined) throw new Refused(410, "Gone");
      return { status: 302, headers: { location: `${state.storageUrl}/${job_id}?signature=1` } };
    },
  };
}

// A bench whose repository has a remote.
import { join } from "node:path";
import { findSession } from "../../src/sessions/find.ts";
import { sendFeedback } from "../../src/sessions/pull-requests/feedback.ts";
import { openPullRequest } from "../../src/sessions/pull-requests/open.ts";
import { pushSession } from "../../src/sessions/pull-requests/push.ts";
import { pullRequestStatus } from "../../src/sessions/pull-requests/status.ts";
import { createBench } from "../files/bench.ts";
import { testForge } from "../support/forge/index.ts";
import { say } from "../support/provider/index.ts";

function withPushing(bench, url) {
  const onSession =
    (operation) =>
    (name, ...rest) =>
      bench.open(async (runtime) => operation(runtime, await findSession(runtime, name), ...rest));
  let clones = 0;
  /** Somebody else runs `script` in a clone of a branch of the remote, and pushes its HEAD there. Gives the commit. */
  function othersForcePush(branch, script) {
    const cwd = join(bench.root, `clone-${++clones}`);
    bench.git("clone", "--quiet", "--branch", branch, url, cwd);
    bench.sh(`${script}; git push -qf`, cwd);
    return bench.git("rev-parse", "HEAD", { cwd });
  }
  return Object.assign(bench, {
    onSession,
    push: onSession(pushSession),
    pr: onSession(openPullRequest),
    status: onSession(pullRequestStatus),

    othersForcePush,
    /** Somebody else commits what `script` changes to a branch of the remote. Gives the commit. */
    othersPush: (branch, script) => othersForcePush(branch, `${script}; git add -A; git commit -qm Theirs`),
  });
}

export async function benchWithRemote(options) {
  const bench = await createBench(options);
  const remote = join(bench.root, "remote.git");
  bench.sh(`git init -q --bare --template= ${remote}; git remote add origin ${remote}; git push -qu origin main`);
  return Object.assign(withPushing(bench, remote), { remote, there: (...args) => bench.git(...args, { cwd: remote }) });
}

export async function benchWithForge(kind, options) {
  const [bench, forge] = await Promise.all([createBench(options), testForge(kind)]);
  await forge.connect(bench);
  const disposeOfBench = bench[Symbol.asyncDispose];
  withPushing(bench, forge.cloneUrl);
  return Object.assign(bench, {
    forge,

    /** Gives the prompt that the model was sent, or null if nothing ran. */
    feedback: bench.onSession(async (runtime, session, more) => {
      const row = await sendFeedback(runtime, session, more);
      if (!row) return null;
      bench.provider.reply(say("Done."));
      await runtime.runs.attach(session, row).result;
      return bench.provider.requests.at(-1).messages.at(-1).texts.at(-1);
    }),

    async [Symbol.asyncDispose]() {
      await disposeOfBench();
      await forge[Symbol.asyncDispose]();
    },
  });
}

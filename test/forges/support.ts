import { expect } from "vitest";
import { OffshootError } from "../../src/core/errors.ts";
import { findForge } from "../../src/forges/find.ts";
import { testForge } from "../support/forge/index.ts";

/** A new `Forge` for a test's repository, which has nothing cached of its own. */
export const forgeOf = (remote, options = {}) =>
  findForge({
    remoteUrl: remote.cloneUrl,
    config: { forges: [remote.config] },
    env: remote.env,
    ...options,
    timing: { retryDelayMs: 1, ...options.timing },
  });

export const text = { title: "Add a file", body: "Why.", base: "main", isDraft: false };

/** The error that `work` rejects with, as `code: message hint`. */
export async function failureOf(work) {
  const error = await work.then(
    () => "no error",
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(OffshootError);
  return `${error.code}: ${error.message} ${error.hint}`;
}

/** The stand-in, with a branch that is ready for a pull request. */
export async function githubWithBranch() {
  const remote = await testForge("github");
  await remote.commit("main", { a: "0\n" });
  const tip = await remote.commit("work", { a: "1\n" });
  return Object.assign(remote, { head: { owner: remote.owner, branch: "work" }, tip });
}

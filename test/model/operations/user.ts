// What the user does in their own repository. Git may refuse any of it, as it would a real user.
import { isDeepStrictEqual } from "node:util";
import { runScript } from "../../support/shells.ts";
import type { Operation, Step } from "../step.ts";
import { ignoredPath } from "../world.ts";
import { canRename, commitAll, edit, present, rename, scriptOf } from "./edits.ts";

const user = ({ weight, script }): Operation => ({
  weight: ({ model }) => Number(weight(model.user)),
  async run(step) {
    const { world, model } = step;
    const text = script(step, model.user);
    step.log.push(`user: ${text}`);
    await runScript(text, { cwd: world.repo, env: world.env });
    await step.checkAfterUser();
  },
});

const usersEdit = (step: Step, path?) => scriptOf(edit(step, "user", step.model.user.files, path));
const isDirty = ({ files: { [ignoredPath]: _, ...files }, head }) => !isDeepStrictEqual(files, head);

export const userOperations: Record<string, Operation> = {
  "user edit": user({ weight: () => 4, script: (step) => usersEdit(step) }),
  "user ignored file": user({ weight: () => 1, script: (step) => usersEdit(step, ignoredPath) }),
  "user stage": user({
    weight: () => 2,
    script: (step) => `${usersEdit(step)} && git add -A${step.random.pick(["", ` && ${usersEdit(step)}`])}`,
  }),
  "user commit": user({ weight: () => 9, script: (step) => `${usersEdit(step)} && ${commitAll}` }),
  "user commit as is": user({ weight: (state) => isDirty(state) && 8, script: () => commitAll }),
  "user delete": user({
    weight: ({ files }) => present(files).length > 1 && 1.5,
    script: ({ random }, { files }) => `rm ${random.pick(present(files))} && ${commitAll}`,
  }),
  "user rename": user({
    weight: ({ files }) => canRename(files) && 1,
    script: (step, { files }) => `${rename(step, files)} && ${commitAll}`,
  }),
  "user amend": user({
    weight: ({ branch }) => branch === "main" && 3,
    script: (step, { tips }) => {
      step.model.amendedCommits.add(tips.main);
      // Either all that the commit changed is taken out of it, or one line is edited.
      const change = step.random.pick(["git restore -q --source=HEAD~ --staged --worktree .", usersEdit(step)]);
      return `${change}; git add -A && git commit -q --amend --allow-empty -m Amended`;
    },
  }),
  "user stash": user({ weight: (state) => isDirty(state) && 3, script: () => "git stash -qu" }),
  "user stash pop": user({
    weight: (state) => Boolean(state.stash[0]) && !isDirty(state) && 4,
    script: () => "git stash pop -q || git reset -q --hard",
  }),
  "user switch": user({
    weight: ({ branch }) => (branch === "main" ? 1.5 : 5),
    script: (_, { branch, tips }) => `git switch -q ${branch === "side" ? "main" : tips.side ? "side" : "-c side"}`,
  }),
  "user gc": user({
    weight: () => 2.5,
    script: () => "git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now gc -q --prune=now",
  }),
};

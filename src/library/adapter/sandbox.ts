// The sandbox modes, over the caller's `sandboxOps`.
import { posix } from "node:path";
import { ensure, isText } from "../../app/definitions/check.ts";
import type { Done } from "./progress.ts";
import type { SessionOptions, Skill } from "./types.ts";

type Options = Pick<SessionOptions<unknown>, "sandbox" | "sandboxOps" | "sandboxShutdown" | "skills">;
type Opened = Done["sandbox"];

export const folderOfSkill = ({ name, location, resourceContents }: Skill): string | undefined =>
  location ?? (resourceContents && `skills/${name}`);

export async function openSandbox({ sandbox, sandboxOps, skills = [] }: Options): Promise<Opened> {
  if (sandbox?.mode === "inherit") return { id: sandbox.sandboxId, isOwned: false };
  if (!sandboxOps) return undefined;
  if (sandbox?.mode === "continue") return { id: sandbox.sandboxId, isOwned: true };
  if (sandbox?.mode === "fork") {
    const id = await sandboxOps.forkSandbox(sandbox.sandboxId);
    ensure(isText(id), "forkSandbox gave no id.", "Return the id of the copy.");
    return { id, isOwned: true };
  }
  const files = skills.flatMap((skill) =>
    Object.entries(skill.resourceContents ?? {}).map(([path, text]) => [
      posix.join(folderOfSkill(skill) ?? "", path),
      text,
    ]),
  );
  const made = await sandboxOps.createSandbox(
    files.length > 0 ? { initialFiles: Object.fromEntries(files) } : undefined,
  );
  ensure(isText(made?.sandboxId), "createSandbox gave no id.", "Return { sandboxId }.");
  return { id: made.sandboxId, isOwned: true, stateUpdate: made.stateUpdate };
}

export async function shutDownSandbox({ sandboxOps, sandboxShutdown = "destroy" }: Options, sandbox: Opened) {
  if (!sandbox?.isOwned || sandboxShutdown === "keep") return;
  // These sessions have no parent, so one that is paused until its parent closes stays paused.
  await (sandboxShutdown === "destroy" ? sandboxOps?.destroySandbox(sandbox.id) : sandboxOps?.pauseSandbox(sandbox.id));
}

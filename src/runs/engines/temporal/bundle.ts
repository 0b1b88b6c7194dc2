import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { newId } from "../../../core/ids.ts";
import { packagePath } from "../../../package.ts";
import { readIfThere } from "../../../sandbox/system/disk.ts";
import { hashOf } from "../../../store/files/blobs.ts";
import { notInstalled } from "./settings.ts";

/**
 * The workflow with Temporal's own code, as a worker runs it. It takes seconds to make, and is kept in the home. It cannot
 * be shipped, since a worker refuses one that was made with any other version of Temporal's packages than the user's.
 */
export async function workflowBundle(home: string): Promise<{ code: string }> {
  const { bundleWorkflowCode, DefaultLogger } = await import("@temporalio/worker").catch(notInstalled);
  const workflowsPath = packagePath("dist/runs/engines/temporal/workflow.js");
  const { resolve } = createRequire(workflowsPath);
  const entry = await (async () => resolve("@temporalio/workflow") && resolve("@temporalio/worker"))().catch(
    notInstalled,
  );
  const { version } = JSON.parse(readFileSync(join(dirname(entry), "../package.json"), "utf8"));
  const file = join(home, "temporal", `workflow-${version}-${hashOf(readFileSync(workflowsPath)).slice(0, 16)}.js`);
  const kept = readIfThere(file);
  if (kept) return { code: kept };

  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  const temporary = `${file}.${newId()}`;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(temporary, code, { flush: true });
  renameSync(temporary, file);
  return { code };
}

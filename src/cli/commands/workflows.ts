import { resolve } from "node:path";
import { readSettingsFile } from "../../agents/settings-files.ts";
import { notFound } from "../../core/errors.ts";
import { printable } from "../../core/text/text.ts";
import { findWorkflow } from "../../tasks/find.ts";
import { parseWorkflow, workflowAsYaml } from "../../tasks/workflows/definition.ts";
import { saveWorkflow } from "../../tasks/workflows/workflows.ts";
import type { Cli } from "../cli.ts";
import { oneLine } from "../print/layout.ts";

export async function workflow(cli: Cli, name: string | undefined, { set }: { set?: string }): Promise<void> {
  const runtime = await cli.open();
  if (set === undefined) {
    const found = await findWorkflow(runtime.store.db, name);
    return cli.result(found, (out) => out.line(printable(workflowAsYaml(found)).trimEnd()));
  }
  const file = await readSettingsFile(resolve(runtime.caller.cwd, set));
  if (!file) throw notFound(`There is no file ${set}.`, "Start from: offshoot task workflow > FILE");
  const saved = await saveWorkflow(runtime, parseWorkflow(file.bytes, set), name);
  cli.result(saved, (out) =>
    out.line(oneLine(`Saved ${saved.name}: ${saved.steps.map((step) => step.name).join(" → ")}`)),
  );
}

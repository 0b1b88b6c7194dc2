import type { RunConfig, StepContext } from "../../loop/context.ts";
import { reviseRequest } from "../../loop/listeners/revisions.ts";
import type { ModelRequest } from "../../models/model.ts";

export const requestFor = (
  { journal, signal, publish, listeners, unfinished }: StepContext,
  config: RunConfig,
): ModelRequest => ({
  ...config.request,
  entries: journal.entries,
  signal,
  onEvent: publish,
  onDiscarded: (usage) => unfinished.addUsage(usage),
  revise: (prompt, purpose) => reviseRequest(listeners, prompt, purpose),
});

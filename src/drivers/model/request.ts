import type { ModelRequest } from "../../models/model.ts";
import type { StepContext } from "../../loop/context.ts";
import { reviseRequest } from "../../loop/listeners/revisions.ts";
import type { Outfit } from "../../loop/config/load-config.ts";

export const requestFor = ({ journal, signal, emit, audience }: StepContext, outfit: Outfit): ModelRequest => ({
  ...outfit.request,
  entries: journal.entries,
  signal,
  onEvent: emit,
  revise: (prompt, purpose) => reviseRequest(audience, prompt, purpose),
});

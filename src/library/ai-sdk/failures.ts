// What a product's end users are told. Offshoot's own messages are for its developers, and may name paths, hosts or keys.
import { type ErrorCode, type Failure, OffshootError } from "../../core/errors.ts";

/** A refusal that speaks only of the request, so its sender is given all of it. */
export class RequestError extends OffshootError {}

export const reloadHint = "Reload the conversation, and try again.";

const later = "Try again in a moment.";

const wordings: Partial<Record<ErrorCode, readonly [message: string, hint: string]>> = {
  model_failed: ["The model could not answer.", later],
  model_unavailable: ["The model is not available.", later],
  context_too_long: ["The conversation is too long for the model.", "Send less at once, or start a new one."],
  busy: ["The conversation is busy.", later],
  closed: ["The server is shutting down.", "Reconnect in a moment."],
  not_found: ["The conversation was not found.", "Start a new one."],
  conflict: ["The conversation has changed.", reloadHint],
  refused: ["That cannot be done now.", reloadHint],
};

export function forEndUser(code: ErrorCode): Failure {
  const [message, hint] = wordings[code] ?? ["Something went wrong.", later];
  return { code, message, hint };
}

export const callErrorText = (status: string): string =>
  status === "error"
    ? "The call failed."
    : status === "not_run"
      ? "The call was not run."
      : "The call was interrupted.";

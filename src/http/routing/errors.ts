import { errorOf, failureFor, httpStatusOf, OffshootError, toFailure } from "../../core/errors.ts";
import type { Reader } from "../../core/hints/phrase.ts";
import { UnmergedWorkError } from "../../sessions/removal/consent.ts";
import type { ErrorReply } from "./wire.ts";

const codes = {
  400: "invalid_input",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  405: "method_not_allowed",
  409: "conflict",
  413: "too_large",
  415: "unsupported_media_type",
  429: "rate_limited",
  500: "internal_error",
  502: "model_failed",
  503: "unavailable",
  507: "disk_full",
} as const;

type Status = keyof typeof codes;

/** A refusal for which HTTP has a status of its own. */
export class HttpError extends OffshootError {
  readonly status: Status;

  constructor(status: Status, message: string, hint: string) {
    super("refused", message, hint);
    this.status = status;
  }
}

export function errorReply(error: unknown, reader: Reader = {}): ErrorReply & { status: Status } {
  if (error instanceof HttpError) {
    const { status, message, hint } = error;
    return { status, error: { code: codes[status], message, hint } };
  }
  const { code: reason, message, hint } = failureFor(reader, toFailure(error));
  const status = httpStatusOf(reason);
  const unmerged = error instanceof UnmergedWorkError ? error.unmerged.map(({ owner: _, ...item }) => item) : undefined;
  return { status, error: { code: codes[status], message, hint, reason, ...(unmerged && { unmerged }) } };
}

/** Turns a 404 into a 400, for something that a body names. The path was found, so 404 would mislead. */
export function asBadInput(error: unknown): never {
  if (!(error instanceof OffshootError) || error.code !== "not_found") throw error;
  throw errorOf({ ...toFailure(error), code: "bad_input" }, { cause: error });
}

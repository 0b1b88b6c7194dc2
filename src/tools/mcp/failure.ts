// Why a server did not answer, and what follows from that.
import { InsufficientScopeError, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { getString } from "../../core/text/json.ts";
import { firstLine, plural } from "../../core/text/text.ts";
import { RenewalFailed } from "./oauth/bearer.ts";

export const timedOut = (data?: object) => new SdkError(SdkErrorCode.RequestTimeout, "Request timed out", data);

const statusOf = (error: unknown) => (error instanceof SdkHttpError ? error.status : undefined);

/** The protocol's answer to a session that has ended is 404. Servers that follow the SDK's older examples give 400. */
export const saysSessionEnded = (error: unknown): boolean =>
  statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(getString(error, "data", "text") ?? ""));

export const wantsCredentials = (error: unknown): boolean =>
  statusOf(error) === 401 || error instanceof InsufficientScopeError;

/** Whether the request was turned away before the server could act on it. */
export const wasTurnedAway = (error: unknown): boolean => wantsCredentials(error) || error instanceof RenewalFailed;

/** `fetch` says only that it failed; why is in its cause. */
export const rootCauseOf = (error: unknown): string =>
  error instanceof Error && error.cause instanceof Error && error.cause.message
    ? rootCauseOf(error.cause)
    : firstLine(messageOf(error));

export function reasonOf(error: unknown, timeoutMs: number): string {
  if (error instanceof RenewalFailed) return `${error.message}: ${rootCauseOf(error)}`;
  if (error instanceof InsufficientScopeError) return `it wants the scope '${error.requiredScope ?? "that it lacks"}'`;
  if (error instanceof SdkHttpError) return `it answered HTTP ${error.status} ${error.statusText ?? ""}`.trim();
  if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
    const tooLong = typeof error.data === "object" && error.data !== null && "maxTotalTimeout" in error.data;
    return tooLong
      ? "it kept reporting progress, but did not finish"
      : `it gave no answer in ${plural(timeoutMs / 1000, "second")}`;
  }
  if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed) return "the connection was closed";
  if (error instanceof Error && error.cause instanceof Error && error.cause.message)
    return reasonOf(error.cause, timeoutMs);
  return firstLine(messageOf(error));
}

/** The status of a refusal that other credentials might change. */
export const isAboutAccess = (error: unknown): boolean => wantsCredentials(error) || statusOf(error) === 403;

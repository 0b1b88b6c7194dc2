import { action, isKnown, type Part, Phrase, phrase, type Reader } from "./hints/phrase.ts";
import { clip } from "./text/text.ts";

/** Every way that Offshoot says no, and how each surface reports it. */
const codes = {
  bad_input: { exit: 2, http: 400 },
  not_found: { exit: 2, http: 404 },
  not_a_repository: { exit: 2, http: 400 },
  /** The model cannot be used as configured: no key, or an unknown provider. */
  model_unavailable: { exit: 2, http: 400 },
  /** The provider refused the request, or kept failing. */
  model_failed: { exit: 1, http: 502 },
  context_too_long: { exit: 1, http: 409 },
  /** Another live process holds the session or its folder. */
  busy: { exit: 1, http: 409 },
  lease_lost: { exit: 1, http: 409 },
  conflict: { exit: 1, http: 409 },
  /** The session's task waits for others. */
  blocked: { exit: 1, http: 409 },
  /** Continuing would lose work, or pass a stated limit. */
  refused: { exit: 1, http: 409 },
  /** The work that would be committed holds a secret, or the mask of one. */
  secret_found: { exit: 1, http: 409 },
  git_failed: { exit: 1, http: 409 },
  /** The forge cannot be used as configured: no token, or one that it refuses. */
  forge_unavailable: { exit: 2, http: 400 },
  /** The forge could not be reached, did not answer in time, or kept failing. */
  forge_failed: { exit: 1, http: 503 },
  /** The forge allows no more requests for now. */
  rate_limited: { exit: 1, http: 429 },
  /** Something that Offshoot needs is missing from this machine, or is too old. */
  unsupported: { exit: 1, http: 409 },
  store_too_new: { exit: 1, http: 500 },
  store_failed: { exit: 1, http: 500 },
  disk_full: { exit: 1, http: 507 },
  crash_loop: { exit: 1, http: 409 },
  /** The session's agent is defined in code that this process does not have. */
  agent_unavailable: { exit: 1, http: 409 },
  hook_failed: { exit: 1, http: 500 },
  /** A service exited, or did not listen in time. */
  service_failed: { exit: 1, http: 409 },
  /** An extension could not be loaded. */
  extension_invalid: { exit: 2, http: 409 },
  /** An extension's handler threw. */
  extension_failed: { exit: 1, http: 500 },
  /** An extension said no. */
  cancelled: { exit: 1, http: 409 },
  /** An extension used what it was given for a session that has since been replaced. */
  stale_context: { exit: 1, http: 500 },
  /** The library was used after `close`. */
  closed: { exit: 1, http: 503 },
  internal: { exit: 1, http: 500 },
} as const;

export type ErrorCode = keyof typeof codes;

/** An error as it is stored and printed. */
export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
  /** The next step, as a sentence. */
  readonly hint: string;
  /** @internal What `failureFor` needs to word the message and the hint again, for those that name an action. */
  readonly parts?: { readonly message?: readonly Part[]; readonly hint?: readonly Part[] };
}

export class OffshootError extends Error implements Failure {
  override readonly name = "OffshootError";
  readonly code: ErrorCode;
  readonly hint: string;
  readonly #parts: Failure["parts"];

  constructor(code: ErrorCode, message: string | Phrase, hint: string | Phrase, options?: ErrorOptions) {
    super(String(message), options);
    this.code = code;
    this.hint = String(hint);
    const parts = { message: partsOf(message), hint: partsOf(hint) };
    if (parts.message || parts.hint) this.#parts = parts;
  }

  /** @internal */
  get parts(): Failure["parts"] {
    return this.#parts;
  }
}

const errorWith = (code: ErrorCode) => (message: string | Phrase, hint: string | Phrase, options?: ErrorOptions) =>
  new OffshootError(code, message, hint, options);

export const badInput = errorWith("bad_input");
export const notFound = errorWith("not_found");
export const refused = errorWith("refused");
export const busy = errorWith("busy");
export const conflict = errorWith("conflict");
export const unsupported = errorWith("unsupported");

/** Refuses an edit that would overwrite another, which its author has not seen. */
export const changedSinceRead = (what: string) =>
  conflict(`${what} has changed since you read it.`, "Read it again, and make your changes to that.");

/** The error for a name or an id that matches nothing, either at all or among those of `owner`. */
export function noSuch(noun: string, given: string, hint: string | Phrase, owner?: string): OffshootError {
  return notFound(`${owner ? `${owner} has` : "There is"} no ${noun} '${clip(given, 80)}'.`, hint);
}

export function checkOneOf(what: string, value: string, allowed: readonly string[]): void {
  if (!allowed.includes(value))
    throw badInput(`${what} cannot be ${JSON.stringify(value)}.`, `Use one of: ${allowed.join(", ")}.`);
}

const partsOf = (text: string | Phrase) => (text instanceof Phrase ? text.parts : undefined);

/** A failure's message and hint with their actions, to build another error from. */
export function phrasesOf(failure: Failure): { message: string | Phrase; hint: string | Phrase } {
  // A parameter that named `parts` would not compile in the published types, which leave that field out.
  const { message, hint, parts } = failure;
  const restore = (text: string, stored?: readonly Part[]) => (stored?.every(isKnown) ? new Phrase(stored) : text);
  return { message: restore(message, parts?.message), hint: restore(hint, parts?.hint) };
}

/** The error to throw for a failure. */
export function errorOf(failure: Failure, options?: ErrorOptions): OffshootError {
  const { message, hint } = phrasesOf(failure);
  return new OffshootError(failure.code, message, hint, options);
}

/** A failure as a surface shows it, whichever surface it was thrown or stored on. */
export function failureFor(reader: Reader, failure: Failure): Failure {
  const { message, hint } = phrasesOf(failure);
  const worded = (text: string | Phrase) => (text instanceof Phrase ? text.wordedFor(reader) : text);
  return { code: failure.code, message: worded(message), hint: worded(hint) };
}

export const isErrorCode = (text: string): text is ErrorCode => Object.hasOwn(codes, text);

export const exitCodeOf = (failure: Failure): number => codes[failure.code].exit;
export const httpStatusOf = (code: ErrorCode) => codes[code].http;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The `code` of a system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** The result of `work`, or undefined if it fails for any reason. */
export function orUndefined<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export function diskFull(cause: unknown): OffshootError {
  const hint = phrase`Free some space, for example with ${action("gc")} or ${action("remove")}. Then try again, or continue a run with ${action("resume")}.`;
  return new OffshootError("disk_full", "The disk is full.", hint, { cause });
}

/** Describes anything that was thrown. What we did not foresee is `internal`. */
export function toFailure(error: unknown): Failure {
  if (error instanceof OffshootError) {
    const { code, message, hint, parts } = error;
    return { code, message, hint, ...(parts && { parts }) };
  }
  switch (systemCode(error)) {
    case "ENOSPC":
    case "EDQUOT":
      return toFailure(diskFull(error));
    case "EACCES":
    case "EPERM":
    case "EROFS":
      return { code: "refused", message: messageOf(error), hint: "Check that path's owner and permissions." };
    default:
      return { code: "internal", message: messageOf(error), hint: "Run it again with OFFSHOOT_DEBUG=1 to see where." };
  }
}

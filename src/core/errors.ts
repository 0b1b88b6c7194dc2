/** Every way that Offshoot says no, and how each surface reports it. */
const codes = {
  bad_input: { exit: 2 },
  not_found: { exit: 2 },
  not_a_repository: { exit: 2 },
  /** The model cannot be used as configured: no key, or an unknown provider. */
  model_unavailable: { exit: 2 },
  /** The provider refused the request, or kept failing. */
  model_failed: { exit: 1 },
  context_too_long: { exit: 1 },
  /** Another live process holds the session or its folder. */
  busy: { exit: 1 },
  lease_lost: { exit: 1 },
  conflict: { exit: 1 },
  /** Going on would lose work, or pass a stated limit. */
  refused: { exit: 1 },
  /** The work that would be committed holds a secret, or the mask of one. */
  secret_found: { exit: 1 },
  git_failed: { exit: 1 },
  /** Something that Offshoot needs is missing from this machine, or is too old. */
  unsupported: { exit: 1 },
  store_too_new: { exit: 1 },
  store_failed: { exit: 1 },
  disk_full: { exit: 1 },
  crash_loop: { exit: 1 },
  /** The session's agent is defined in code that this process does not have. */
  agent_unavailable: { exit: 1 },
  hook_failed: { exit: 1 },
  /** An extension could not be loaded. */
  extension_invalid: { exit: 2 },
  /** An extension's handler threw. */
  extension_failed: { exit: 1 },
  /** An extension said no. */
  cancelled: { exit: 1 },
  /** An extension used what it was given for a session that has since been replaced. */
  stale_context: { exit: 1 },
  /** The library was used after `close`. */
  closed: { exit: 1 },
  internal: { exit: 1 },
} as const;

export type ErrorCode = keyof typeof codes;

/** An error as it is stored and printed. */
export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
  /** The next step, as a sentence. */
  readonly hint: string;
}

export class OffshootError extends Error implements Failure {
  override readonly name = "OffshootError";
  readonly code: ErrorCode;
  readonly hint: string;

  constructor(code: ErrorCode, message: string, hint: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.hint = hint;
  }
}

export const isErrorCode = (text: string): text is ErrorCode => Object.hasOwn(codes, text);

export const exitCodeOf = (failure: Failure): number => codes[failure.code].exit;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The `code` of a system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function diskFull(cause: unknown): OffshootError {
  const hint =
    "Free some space, for example with 'offshoot gc' or 'offshoot rm'. Then run the command again, or continue a run with 'offshoot resume'.";
  return new OffshootError("disk_full", "The disk is full.", hint, { cause });
}

/** Describes anything that was thrown. What we did not foresee is `internal`. */
export function toFailure(error: unknown): Failure {
  if (error instanceof OffshootError) return { code: error.code, message: error.message, hint: error.hint };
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

// What travels with a prompt to its run, in whichever process that is advanced.
import { badInput, messageOf, OffshootError } from "./errors.ts";
import { formatBytes } from "./text/text.ts";

/**
 * The prompt that starts a run gives it these, and the run's subagents inherit them. No model is sent them, and no view
 * or export shows them, since they belong to the sender and not to whoever reads the conversation.
 */
export interface Carried {
  /** JSON text. As a string, its keys cannot be mistaken for the entry's own by a query that searches payloads. */
  readonly runContext?: string;
  /** The prompt was sent through the library, so a program that resumes runs may continue this one. */
  readonly isFromProgram?: true;
  /** The span that the run's spans go under: the sender's, or without one the run's own first span. */
  readonly parentSpan?: {
    readonly traceId: string;
    readonly spanId: string;
    readonly traceFlags: number;
    readonly traceState?: string;
  };
}

export const maxRunContextBytes = 64 * 1024;

/** A fresh copy, so that what one tool changes in it reaches no other. */
export const runContextOf = (run: { readonly carried?: Carried } | undefined): unknown =>
  run?.carried?.runContext === undefined ? undefined : JSON.parse(run.carried.runContext);

/** Refuses a value that would not come back from the store as it was given. A property that is undefined is left out. */
export function encodeRunContext(value: unknown): string {
  let values = 0;
  function check(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    // Each value takes a byte at least, so a huge structure is refused without being walked.
    if (++values > maxRunContextBytes) throw tooLarge();
    const given = this[key];
    const isAbsent = given === undefined && !Array.isArray(this);
    if (isAbsent || (given === converted && isJson(given))) return given;
    throw notJson(`${values === 1 ? "it" : `its '${key}'`} is ${describe(given)}`);
  }
  try {
    const json = JSON.stringify(value, check);
    if (Buffer.byteLength(json) > maxRunContextBytes) throw tooLarge();
    return json;
  } catch (cause) {
    throw cause instanceof OffshootError ? cause : notJson(messageOf(cause).split("\n")[0] ?? "");
  }
}

function isJson(value: unknown): boolean {
  if (typeof value !== "object") return ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
  if (value === null || Array.isArray(value)) return true;
  // A plain object from another realm, such as a test runner's, has another `Object.prototype`.
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function describe(value: unknown): string {
  if (typeof value === "number" || value === undefined) return String(value);
  return typeof value === "object" ? `an instance of ${value?.constructor?.name}` : `a ${typeof value}`;
}

const notJson = (why: string) =>
  badInput(
    `The run's context is not JSON: ${why}.`,
    "Use only plain objects, arrays, strings, finite numbers, booleans and null, with no cycles.",
  );

const tooLarge = () =>
  badInput(
    `The run's context is over ${formatBytes(maxRunContextBytes)}.`,
    "Pass ids in it, and let your tools look up the rest.",
  );

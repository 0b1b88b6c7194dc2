import { inspect } from "node:util";
import { OffshootError } from "../../core/errors.ts";
import { action, option, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { clip, plural, printable, wellFormed } from "../../core/text/text.ts";
import type { Model } from "../model.ts";
import type { ProviderError } from "./provider-error.ts";

/** A shorter key is a placeholder for a server that wants no key, and may well be an ordinary word. */
const shortestKey = 8;

/** Whatever a request's headers hold, but for the API's own settings, may be a key. */
function secretsOf({ endpoint }: Pick<Model, "endpoint">): string[] {
  return Object.entries(endpoint?.headers() ?? {})
    .flatMap(([name, value]) => (name.startsWith("anthropic-") ? [] : value.replace(/^(?:Bearer|Basic) +/i, "")))
    .filter((value) => value.length >= shortestKey);
}

/** A failure in one safe line. Servers repeat the key that they were sent, so it is taken out. */
export function reasonOf(failure: ProviderError, model: Pick<Model, "endpoint">): string {
  const words = secretsOf(model).reduce((text, secret) => text.replaceAll(secret, "[key]"), failure.message);
  const line = clip(wellFormed(printable(words).replace(/\s+/g, " ").trim()), 500).replace(/\.$/, "");
  const { status } = failure.details;
  return status === undefined ? line : `${line || "no reason given"} (HTTP ${status})`;
}

/** The error for a failure that will not be retried. */
export function explain(failure: ProviderError, model: Model, attempts: number): OffshootError {
  const [what, hint] = adviceOn(failure, model);
  const tries = attempts > 1 ? `, after ${plural(attempts, "attempt")}` : "";
  const { cause } = failure.details;
  const printed = inspect(cause, { depth: 6, maxStringLength: null });
  const isSafe = !secretsOf(model).some((secret) => printed.includes(secret));
  const code = failure.kind === "too_long" ? "context_too_long" : "model_failed";
  return new OffshootError(code, `${what}${tries}: ${reasonOf(failure, model)}.`, hint, isSafe ? { cause } : {});
}

function adviceOn(failure: ProviderError, { id, endpoint }: Model): [what: string, hint: string | Phrase] {
  const key = endpoint?.keyVariable ?? "the model's API key";
  // A model that a caller made has no address that we know of, and is not chosen on a command line.
  const url = endpoint?.urlVariable;
  const another = endpoint ? phrase`choose another model with ${option("model")}` : "use another model";
  const isOllama = endpoint?.provider === "ollama";
  const { waitMs, status } = failure.details;
  switch (failure.kind) {
    case "too_long":
      return [
        `The conversation is too long for ${id}`,
        isOllama
          ? phrase`Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or shorten the conversation with ${action("compact")}.`
          : phrase`Shorten it with ${action("compact")}, or choose a model with a larger window.`,
      ];
    case "bad_key":
      return [`The key for ${id} was not accepted`, `Check ${key}: it must hold a valid key for this provider.`];
    case "no_workspace":
      return [
        `The key for ${id} names no workspace that it may use`,
        `Set ANTHROPIC_WORKSPACE_ID to the id of the workspace, or set ${key} to a key that belongs to one.`,
      ];
    case "forbidden":
      return [`Access to ${id} was denied`, `Check that the account behind ${key} may use this model.`];
    case "blocked":
      return [
        `${id} refused to answer`,
        phrase`Go back with ${action("rewind")} and put it in other words, or ${another}.`,
      ];
    case "no_quota":
      return [
        `The quota or credit for ${id} is spent`,
        phrase`Add credit or raise the limit in the provider's billing settings, or ${another}.`,
      ];
    case "no_tools":
      return [`${id} cannot call tools`, phrase`Turn tools on in its server, or ${another}.`];
    case "not_found":
      return [
        `The server does not know the model ${id}`,
        isOllama
          ? `Fetch it with 'ollama pull ${id.slice("ollama/".length)}'.`
          : `Check the model's id${url ? `, and that ${url} is the address of the API` : ""}.`,
      ];
    case "unreachable":
      return [
        `Could not reach ${endpoint ? `${endpoint.baseUrl} for ${id}` : id}`,
        isOllama
          ? `Start it with 'ollama serve', or correct ${url}.`
          : `Check the network${url ? `, the server and ${url}` : " and the server"}.`,
      ];
    case "stalled":
      return [`${id} stopped answering`, "Try again. If the model is only slow, raise OFFSHOOT_STALL_TIMEOUT_MS."];
    case "rate_limited":
      return [
        `${id} is rate limited`,
        phrase`Try again ${waitMs ? `in ${plural(Math.ceil(waitMs / 60_000), "minute")}` : "later"}, or ${another}.`,
      ];
    case "transient":
      return [`${id} failed`, phrase`Try again in a moment, or ${another}.`];
    case "refused": {
      const check = phrase`Check ${url ? `${url} and the model's id` : "the model's settings"}, or ${another}.`;
      const history = phrase`If the conversation is too long, shorten it with ${action("compact")}; if something in it is refused, go back with ${action("rewind")}.`;
      return [`The request to ${id} failed`, status === 400 || status === 422 ? phrase`${history} ${check}` : check];
    }
  }
}

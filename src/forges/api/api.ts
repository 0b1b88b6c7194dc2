import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { endpoint } from "@octokit/endpoint";
import { LRUCache } from "lru-cache";
import type { z } from "zod";
import { OffshootError } from "../../core/errors.ts";
import { tryParseJson } from "../../core/text/json.ts";
import { type Access, type Answer, type Connection, type Dialect, defaultTiming } from "./connection.ts";
import { exchange, isInApi, type Outgoing, Unreachable } from "./exchange.ts";
import { blockedForMs, noteRateLimit, rateLimited } from "./rate-limit.ts";
import { errorFor, notTheApi } from "./refusal.ts";

/** A method and a path's template, such as `GET /repos/{owner}/{repo}`. `owner` and `repo` are filled in. */
type Route = `${"GET" | "POST" | "PATCH"} /${string}`;
/** Those that the template does not name go in the query, or in the body of a write. */
type Parameters = Readonly<Record<string, string | number | boolean | undefined>>;

const maxAttempts = 3;
const maxRedirects = 5;
const maxPages = 200;

/** The answers that have an ETag. GitHub does not count a request that finds one unchanged against its rate limit. */
const cached = new LRUCache<string, Answer>({
  max: 2000,
  maxSize: 16 * 2 ** 20,
  sizeCalculation: ({ text }) => text.length + 1,
});

/** A forge's REST API, for one repository and one token. */
export class Api {
  readonly #connection: Connection;
  readonly #account: string;

  constructor(access: Access, dialect: Dialect) {
    this.#connection = { ...access, ...dialect, timing: { ...defaultTiming, ...access.timing } };
    this.#account = hash("sha256", `${dialect.baseUrl} ${access.token.value}`);
  }

  async request<Value>(route: Route, parameters: Parameters, shape: z.ZodType<Value>): Promise<Value> {
    return this.#parse(await this.#send(this.#outgoing(route, parameters)), shape);
  }

  /** All pages. It counts them itself, since a `Link` can name another host, as that of a Gitea behind a proxy may. */
  async list<Item extends { readonly id: number }>(
    route: Route,
    parameters: Parameters,
    shape: z.ZodType<readonly Item[]>,
  ): Promise<Item[]> {
    const { parameter, size } = this.#connection.page;
    // An item that is added meanwhile pushes another onto a second page.
    const items = new Map<number, Item>();
    for (let page = 1; page <= maxPages; page++) {
      const answer = await this.#send(this.#outgoing(route, { ...parameters, [parameter]: size, page }));
      const [found, before] = [this.#parse(answer, shape), items.size];
      for (const item of found) items.set(item.id, item);
      const total = answer.headers.get("x-total-count");
      // The ETag of a full last page stays the same when a page is added after it, so its cached `Link` proves nothing.
      const mayHaveNext = found.length >= size || /rel="next"/.test(answer.headers.get("link") ?? "");
      if (items.size === before || !(total ? items.size < Number(total) : mayHaveNext)) return [...items.values()];
    }
    const message = `${this.#connection.baseUrl} sent a list of more than ${maxPages} pages.`;
    throw new OffshootError("forge_failed", message, "Read it on the forge's own pages.");
  }

  /** The end of a text file, unless it is gone or withheld. The forge may keep it on another host, which gets no token. */
  async tail(route: Route, parameters: Parameters, tailBytes: number): Promise<string | undefined> {
    const answer = await this.#send({ ...this.#outgoing(route, parameters), tailBytes });
    return [403, 404, 410].includes(answer.status) ? undefined : this.#accepted(answer).text;
  }

  #outgoing(route: Route, parameters: Parameters): Outgoing {
    const { baseUrl, repository } = this.#connection;
    const inPath = route.includes("{repo}") && { owner: repository.owner, repo: repository.name };
    const headers = { ...this.#connection.headers, "user-agent": "offshoot" };
    const { method, url, body } = endpoint<string>(route, { ...inPath, ...parameters, baseUrl });
    if (body === undefined) return { method, url, headers };
    return { method, url, headers: { ...headers, "content-type": "application/json" }, body: JSON.stringify(body) };
  }

  #parse<Value>(answer: Answer, shape: z.ZodType<Value>): Value {
    const parsed = shape.safeParse(tryParseJson(this.#accepted(answer).text));
    if (!parsed.success) throw notTheApi(this.#connection, answer);
    return parsed.data;
  }

  #accepted(answer: Answer): Answer {
    if (answer.status >= 300) throw errorFor(this.#connection, answer);
    return answer;
  }

  async #send(first: Outgoing): Promise<Answer> {
    let outgoing = first;
    for (let redirects = 0; ; redirects++) {
      const answer = await this.#withRetries(outgoing);
      const location = answer.status >= 300 && answer.status < 400 && answer.headers.get("location");
      if (!location || !URL.canParse(location, outgoing.url)) return answer;
      const target = new URL(location, outgoing.url);
      if (redirects === maxRedirects || !(first.tailBytes || isInApi(this.#connection, target.href))) {
        const message = `${this.#connection.baseUrl} redirects to ${target.origin}, outside its API or without end.`;
        const hint = "If the forge has moved, change the remote's URL, and the forge's 'url' in your config.";
        throw new OffshootError("forge_failed", message, hint);
      }
      // The method and the body are kept, since Gitea answers even a write to a renamed repository with a 301.
      outgoing = { ...outgoing, url: target.href };
    }
  }

  async #withRetries(outgoing: Outgoing): Promise<Answer> {
    // A POST that failed may still have been carried out. One that a rate limit turned away was not.
    const isRepeatable = outgoing.method !== "POST";
    const isCounted = isInApi(this.#connection, outgoing.url);
    for (let attempt = 1; ; attempt++) {
      const isLast = attempt === maxAttempts;
      if (isCounted) await this.#keepToRateLimit();
      const answer = await this.#conditional(outgoing).catch((error) => {
        if (isLast || !isRepeatable || !(error instanceof Unreachable)) throw error;
      });
      if (answer && isCounted && noteRateLimit(this.#account, answer)) {
        if (isLast) throw this.#rateLimited();
      } else if (answer && (answer.status < 500 || isLast || !isRepeatable)) return answer;
      else await this.#pause(this.#connection.timing.retryDelayMs * 2 ** (attempt - 1));
    }
  }

  async #conditional(outgoing: Outgoing): Promise<Answer> {
    if (outgoing.method !== "GET" || outgoing.tailBytes) return exchange(this.#connection, outgoing);
    const key = `${this.#account} ${outgoing.url}`;
    const known = cached.get(key);
    const etag = known?.headers.get("etag");
    const headers = { ...outgoing.headers, ...(etag && { "if-none-match": etag }) };
    const answer = await exchange(this.#connection, { ...outgoing, headers });
    if (known && answer.status === 304) {
      // The new headers have the rate limit as it is now, and need not repeat the others.
      return { ...known, headers: new Headers(Object.fromEntries([...known.headers, ...answer.headers])) };
    }
    if (answer.status === 200 && answer.headers.has("etag")) cached.set(key, answer);
    return answer;
  }

  async #keepToRateLimit(): Promise<void> {
    const latest = Date.now() + this.#connection.timing.longestWaitMs;
    // Another request may be turned away during the wait, which makes the wait longer.
    for (let waitMs = blockedForMs(this.#account); waitMs > 0; waitMs = blockedForMs(this.#account)) {
      if (Date.now() + waitMs > latest) throw this.#rateLimited();
      await this.#pause(waitMs);
    }
  }

  #rateLimited(): OffshootError {
    return rateLimited(new URL(this.#connection.repository.url).host, blockedForMs(this.#account));
  }

  async #pause(delayMs: number): Promise<void> {
    const { signal } = this.#connection;
    await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}

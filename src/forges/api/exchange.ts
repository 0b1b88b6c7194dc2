// One request and its answer, within the time limit. It follows no redirect and tries nothing again.
import { onAbort } from "../../core/async/abort.ts";
import { TimeLimit } from "../../core/async/time-limit.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { getString } from "../../core/text/json.ts";
import { formatBytes } from "../../core/text/text.ts";
import { createFetch } from "../../models/setup/fetch.ts";
import { proxyFor } from "../../models/setup/proxy.ts";
import type { Answer, Connection } from "./connection.ts";
import { quoted } from "./refusal.ts";

export interface Outgoing {
  readonly method: string;
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  /** Keeps only this much of the answer's end. */
  readonly tailBytes?: number | undefined;
}

/** The connection failed or broke, which another try may get past. */
export class Unreachable extends OffshootError {}

const maxAnswerBytes = 64 * 2 ** 20;

export const isInApi = ({ baseUrl }: Connection, url: string): boolean => url.startsWith(`${baseUrl}/`);

export async function exchange(connection: Connection, { url, method, body, ...rest }: Outgoing): Promise<Answer> {
  const { token, timing, signal } = connection;
  const { host } = new URL(url);
  const proxy = proxyOf(connection, url);
  const headers = isInApi(connection, url) ? { ...rest.headers, authorization: `token ${token.value}` } : {};
  const stop = new AbortController();
  using _limit = new TimeLimit(timing.timeoutMs, () => stop.abort());
  using _listening = onAbort(signal, () => stop.abort());
  try {
    const response = await createFetch(proxy)(url, { method, headers, body, signal: stop.signal });
    return { status: response.status, headers: response.headers, text: await read(response, host, rest.tailBytes) };
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof OffshootError) throw error;
    const where = proxy ? `${host}, through the proxy ${proxy.host},` : host;
    const hint = "Check your connection and that the forge is up, then try again.";
    if (stop.signal.aborted)
      throw new OffshootError("forge_failed", `${where} did not answer within ${timing.timeoutMs / 1000} s.`, hint);
    const reason = quoted(connection, getString(error, "cause", "message") || messageOf(error));
    const trust = "If its certificate is from your own authority, name that one's file in NODE_EXTRA_CA_CERTS.";
    const isCertificate = /CERT|SIGNATURE/.test(getString(error, "cause", "code") ?? "");
    throw new Unreachable("forge_failed", `${where} could not be reached: ${reason}.`, isCertificate ? trust : hint);
  }
}

function proxyOf({ env }: Connection, url: string): URL | undefined {
  try {
    return proxyFor(new URL(url), env);
  } catch (error) {
    throw error instanceof OffshootError ? new OffshootError("forge_unavailable", error.message, error.hint) : error;
  }
}

async function read(response: Response, host: string, tailBytes: number | undefined): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    bytes += chunk.length;
    while (tailBytes && bytes - (chunks[0]?.length ?? 0) >= tailBytes) bytes -= chunks.shift()?.length ?? 0;
    if (bytes <= maxAnswerBytes) continue;
    const message = `${host} sent an answer of more than ${formatBytes(maxAnswerBytes)}.`;
    throw new OffshootError("forge_failed", message, "Check the forge's 'url' in your config.");
  }
  return new TextDecoder().decode(Buffer.concat(chunks).subarray(-(tailBytes ?? bytes)));
}

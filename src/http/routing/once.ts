// Makes a request with an `Idempotency-Key` take effect once, whichever server gets it, and however often.
import { createHash, hash } from "node:crypto";
import { conflict } from "../../core/errors.ts";
import { addKeyedRequest, forgetKeyedRequests, getKeyedRequest } from "../../store/coordination/keyed-requests.ts";
import type { Db } from "../../store/db/schema.ts";
import type { RouteCall } from "./route.ts";

const keptMs = 30 * 24 * 60 * 60 * 1000;

export type Remember<Result> = (tx: Db, result: Result) => Promise<void>;

export const idempotencyKeyOf = (request: Request) => request.headers.get("idempotency-key") || undefined;

/**
 * Gives the result of `work`, or that of an earlier request with the same key and path. `work` must call `remember` with
 * its result, a few ids, in the transaction that makes them. So no crash can part the two, and a refusal leaves the key free.
 */
export async function once<Result>(
  { request, runtime, body, upload }: Pick<RouteCall, "request" | "runtime" | "body" | "upload">,
  work: (remember: Remember<Result>) => Promise<Result>,
): Promise<Result> {
  const key = idempotencyKeyOf(request);
  if (key === undefined) return work(async () => {});
  const { db } = runtime.store;
  const id = hash("sha256", `${new URL(request.url).pathname} ${key}`);
  const bodyDigest = createHash("sha256")
    .update(JSON.stringify(body))
    .update(upload?.bytes ?? "")
    .digest("hex");

  await forgetKeyedRequests(db, Date.now() - keptMs);
  let earlier = await getKeyedRequest(db, id);
  if (!earlier) {
    let isFirst = false;
    try {
      return await work(async (tx, result) => {
        await addKeyedRequest(tx, { id, bodyDigest, result });
        isFirst = true;
      });
    } catch (error) {
      // Of two requests at once, the slower fails: on the key, or sooner on what the other has made.
      earlier = isFirst ? undefined : await getKeyedRequest(db, id);
      if (!earlier) throw error;
    }
  }
  if (earlier.bodyDigest === bodyDigest) return earlier.result as Result;
  throw conflict("That idempotency key has been used for another request.", "Give each request a key of its own.");
}

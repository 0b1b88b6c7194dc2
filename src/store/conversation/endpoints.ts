// The servers and keys that agent files name. A session holds only an id, so nothing that shows or exports it has the key.
import { newId } from "../../core/ids.ts";
import { addRow, findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export interface OwnEndpoint {
  readonly provider: "anthropic" | "openai";
  /** Empty for the provider's usual one. */
  readonly baseUrl: string;
  readonly apiKey: string;
}

/** Returns the endpoint's id. An equal endpoint is stored only once. */
export async function putEndpoint(db: Db, { provider, baseUrl, apiKey }: OwnEndpoint): Promise<string> {
  const values = { provider, base_url: baseUrl, api_key: apiKey };
  const equal = await findRow(db, "endpoints", values);
  if (equal) return equal.id;
  const id = newId();
  await addRow(db, "endpoints", { id, ...values });
  return id;
}

export async function getEndpoint(db: Db, id: string): Promise<OwnEndpoint | undefined> {
  const row = await findRow(db, "endpoints", { id });
  return row && { provider: row.provider, baseUrl: row.base_url, apiKey: row.api_key };
}

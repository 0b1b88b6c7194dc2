import type * as wire from "../http/races/wire.ts";
import type { Page } from "../http/routing/wire.ts";
import { path, type Transport } from "./transport.ts";

/** Wherever a race's `id` is asked for, its name will do. */
export const racesClient = (http: Transport) => ({
  /** Resolves once the race is stored. `get` gives its progress. */
  create: (body: wire.CreateRace) => http.post<wire.NewRace>("/v1/races", body),
  list: (query?: wire.RacesQuery) => http.get<Page<wire.Race>>("/v1/races", query),
  get: (id: string) => http.get<wire.Race>(path`/v1/races/${id}`),
  resume: (id: string) => http.json<wire.Race>("POST", path`/v1/races/${id}/resume`),
  merge: (id: string, body: wire.MergeEntrant) => http.post<wire.Race>(path`/v1/races/${id}/merge`, body),
});

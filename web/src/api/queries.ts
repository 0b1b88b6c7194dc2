import { MutationCache, QueryClient } from "@tanstack/react-query";
import { toastError } from "../ui/index.ts";

declare module "@tanstack/react-query" {
  interface Register {
    /** A `live` query is fetched again after each mutation, and whenever the server says that something changed. */
    queryMeta: { live?: boolean };
    /** A failure is shown as a toast, unless the view shows it `inline`. */
    mutationMeta: { inline?: boolean };
  }
}

export const queryClient: QueryClient = new QueryClient({
  // The server is usually on this machine, so whether the browser is online says nothing about it.
  defaultOptions: { queries: { networkMode: "always", retry: false }, mutations: { networkMode: "always" } },
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      if (!mutation.meta?.inline) toastError(error);
    },
    onSettled: () => void refreshLive(),
  }),
});

export const refreshLive = () => queryClient.invalidateQueries({ predicate: (query) => query.meta?.live === true });

import { type UseMutationOptions, useMutation } from "@tanstack/react-query";
import { ApiError, type Client } from "offshoot/client";
import { useRef } from "react";
import { drafts } from "../ui/drafts.ts";
import { clientWithKey } from "./client.ts";

/** `crypto.randomUUID` is missing where the board is served without TLS from another machine. */
export const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** The server, or a proxy in its place, gave no verdict, so the request may or may not have been carried out. */
export const isUnanswered = (error: unknown) =>
  error instanceof ApiError && (error.code === "unreachable" || (error.status >= 502 && !error.reason));

/** Neither a 401 nor a 500 says that an earlier try did not arrive. */
export const isUndecided = (error: unknown) =>
  isUnanswered(error) || (error instanceof ApiError && [401, 500].includes(error.status));

/** The key of a request that has not been answered, kept over a reload. */
type Attempt = { input: string | undefined; key: string };

const maxRetries = 3;

/**
 * A mutation that creates or sends something, once. `send` is given a client that adds an idempotency key, and the same
 * input under the same name has the same key until the server has answered. So `input` must hold all that is sent.
 * A call is ignored while another is under way.
 */
export function useSend<Input, Reply>(
  name: string,
  send: (client: Client, input: Input) => Promise<Reply>,
  options: Pick<UseMutationOptions<Reply, Error, Input>, "onSuccess" | "onError" | "meta"> = {},
) {
  const attemptName = `attempt ${name}`;
  // `isPending` changes only with the next render, which the second click of a double click can precede.
  const isSending = useRef(false);
  const mutation = useMutation({
    ...options,
    mutationFn(input: Input) {
      const [last, json] = [drafts.get<Attempt>(attemptName), JSON.stringify(input)];
      const attempt = last && last.input === json ? last : { input: json, key: newKey() };
      drafts.set(attemptName, attempt);
      return send(clientWithKey(attempt.key), input);
    },
    retry: (failures, error) => isUnanswered(error) && failures < maxRetries,
    retryDelay: (failures) => 200 * 2 ** failures,
    onSettled(_, error) {
      isSending.current = false;
      if (!isUndecided(error)) drafts.set(attemptName, undefined);
    },
  });
  function mutate(input: Input): void {
    if (isSending.current) return;
    isSending.current = true;
    mutation.mutate(input);
  }
  return { ...mutation, mutate };
}

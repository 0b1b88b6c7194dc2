// The server refuses a message that would start a run in a blocked task. Whichever view sent it, the person is asked here.
import { createSignal } from "../ui/signal.ts";

/** The open question, with the server's words for what blocks the task. */
export const blockedQuestion = createSignal<{ message: string; answer(goesAhead: boolean): void } | undefined>(
  undefined,
);

/** Gives the request to send instead, if `response` is such a refusal and the person wants to go ahead. */
export async function askIfBlocked(
  init: RequestInit | undefined,
  response: Response,
): Promise<RequestInit | undefined> {
  if (response.status !== 409 || typeof init?.body !== "string") return undefined;
  const { error } = await response.clone().json();
  if (error?.reason !== "blocked") return undefined;
  blockedQuestion.get()?.answer(false);
  const goesAhead = await new Promise<boolean>((answer) => blockedQuestion.set({ message: error.message, answer }));
  return goesAhead ? { ...init, body: JSON.stringify({ ...JSON.parse(init.body), ignore_blockers: true }) } : undefined;
}

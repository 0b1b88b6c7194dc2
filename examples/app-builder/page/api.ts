export const query = new URLSearchParams(location.search);
export const customer = query.get("customer") ?? "acme";
/** In place of a sign-in. */
export const headers = { Customer: customer };

export async function api<Reply>(method: "GET" | "POST", path: string): Promise<Reply> {
  const response = await fetch(`/api/apps${path}`, { method, headers });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** The message of a refusal is the response's JSON, in `useChat` as above. */
export function wordsOf({ message }: Error): string {
  try {
    const { error } = JSON.parse(message);
    return `${error.message} ${error.hint ?? ""}`;
  } catch {
    return message;
  }
}

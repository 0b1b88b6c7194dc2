let patient: Promise<typeof globalThis.fetch> | undefined;

async function load(): Promise<typeof globalThis.fetch> {
  const { Agent, fetch } = await import("undici");
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  // The package and Node declare the same interface twice, in ways that the compiler tells apart.
  const send = fetch as unknown as (input: unknown, init: object) => Promise<Response>;
  // Following a redirect would hand a key in a custom header to whichever host it names.
  return (input, init) => send(input, { ...init, dispatcher, redirect: "manual" });
}

/** `fetch` without Node's limit of 300 s on a silence, which a local model can pass. The caller sets its own. */
export const patientFetch: typeof globalThis.fetch = async (input, init) => {
  patient ??= load();
  return (await patient)(input, init);
};

/** Logs one event. Its fields hold ids, codes and messages of ours, and never a query, a header or a body. */
export type Log = (event: string, fields?: Readonly<Record<string, unknown>>) => void;

export const jsonLines =
  (write: (line: string) => void): Log =>
  (event, fields) => {
    const line = JSON.stringify({ time: new Date().toISOString(), event, ...fields });
    // JSON leaves these control characters unescaped, and a terminal would act on them.
    const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    write(`${line.replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escaped)}\n`);
  };

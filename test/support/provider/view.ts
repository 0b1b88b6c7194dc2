/** A request as a test reads it: the same shape for every protocol. */
export interface View {
  protocol: "anthropic" | "openai" | "google" | "chat";
  model: string;
  system: string;
  tools: { name: string; description?: string; schema?: Record<string, unknown> }[];
  messages: Message[];
  maxOutputTokens: number | undefined;
}

/** Tool results are in messages of role `user`, whatever the protocol calls them. */
export interface Message {
  role: "user" | "assistant";
  texts: string[];
  reasoning: string[];
  calls: { id: string; name: string; args: unknown }[];
  results: { id: string; text: string; isError?: boolean }[];
  /** Images and PDFs, those inside results included. */
  images: { mediaType: string; data: string }[];
}

export const message = (role: Message["role"], fields: Partial<Message> = {}): Message => ({
  role,
  texts: [],
  reasoning: [],
  calls: [],
  results: [],
  images: [],
  ...fields,
});

/** Joins neighbours of one role, since protocols differ in how many items make a turn. */
function joinTurns(messages: Message[]): Message[] {
  const turns: Message[] = [];
  for (const each of messages) {
    if (turns.at(-1)?.role !== each.role) turns.push(message(each.role));
    for (const field of ["texts", "reasoning", "calls", "results", "images"]) turns.at(-1)[field].push(...each[field]);
  }
  return turns;
}

const wordsOf = (each: Message) => [
  ...each.reasoning,
  ...each.results.map((result) => result.text),
  ...each.texts,
  ...each.calls.map((call) => `${call.name} ${JSON.stringify(call.args)}`),
];

/** The chat protocol joins a message's texts, so this may be a part of one. */
const environment = /^\[Offshoot\] (?=Today is|The platform is)(Today is .*\n*)?(The platform is (.+\n?)+\n*)?/gm;
const withoutEnvironment = (text: string) => (text.match(environment) ? text.replace(environment, "") || [] : text);

export function describe(view: View, bytesPerToken: number) {
  const turns = joinTurns(view.messages);
  const text = [view.system, ...turns.flatMap(wordsOf)].join("\n");
  const messages = turns.map((turn) => ({ ...turn, texts: turn.texts.flatMap(withoutEnvironment) }));
  const images = messages.flatMap((each) => each.images);
  const bytes = Buffer.byteLength(text + (view.tools.length > 0 ? JSON.stringify(view.tools) : ""));
  return {
    ...view,
    messages,
    /** What each message says of the date, the platform and git. It differs from run to run, so `messages` lacks it. */
    environment: turns.map(({ texts }) => texts.flatMap((each) => each.match(environment) ?? []).join("")),
    /** Every word that the model is sent, but for the tools' definitions. */
    text,
    /** The last text of the user's side: a prompt, or a note. */
    prompt: messages.findLast((each) => each.role === "user" && each.texts.length > 0)?.texts.at(-1) ?? "",
    calls: messages.flatMap((each) => each.calls),
    results: messages.flatMap((each) => each.results),
    reasoning: messages.flatMap((each) => each.reasoning),
    images,
    tokens: Math.ceil(bytes / bytesPerToken) + images.length * 1_000,
  };
}

export function fromDataUrl(url: string) {
  const comma = url.indexOf(",");
  return { mediaType: url.slice("data:".length, comma).replace(";base64", ""), data: url.slice(comma + 1) };
}

export function parseOrKeep(json: string) {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

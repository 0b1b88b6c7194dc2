import { createAssistantMessageEventStream } from "@earendil-works/pi-ai";
import { fauxAssistantMessage, fauxProvider, fauxText, fauxToolCall } from "@earendil-works/pi-ai/providers/faux";
import { contextWindow, messageText } from "./work.mjs";

export const piMessage = (text, index) =>
  index % 2 ? fauxAssistantMessage(text) : { role: "user", content: text, timestamp: Date.now() };

/** pi's own fake reads the whole history at each turn to make up a token count, which would be counted against it. */
export function instantProvider(count) {
  const faux = fauxProvider({ models: [{ id: "instant", contextWindow }] });
  let turn = 0;
  function stream({ api, provider, id }) {
    const calls = ++turn <= count ? [fauxToolCall("noop", {}, { id: `c${turn}` })] : [];
    const stopReason = calls.length > 0 ? "toolUse" : "stop";
    const reply = fauxAssistantMessage([fauxText(messageText(turn)), ...calls], { stopReason });
    const message = { ...reply, api, provider, model: id };
    const events = createAssistantMessageEventStream();
    events.push({ type: "done", reason: stopReason, message });
    events.end(message);
    return events;
  }
  return { provider: { ...faux.provider, stream, streamSimple: stream }, model: faux.getModel() };
}

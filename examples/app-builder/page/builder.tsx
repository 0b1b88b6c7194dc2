import { useChat } from "@ai-sdk/react";
import {
  APICallError,
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from "ai";
import type { ChatMessage } from "offshoot/ai-sdk";
import { useEffect, useState } from "react";
import { api, headers, wordsOf } from "./api.ts";
import { Composer, type Draft } from "./composer.tsx";
import { Parts, textOf } from "./parts.tsx";
import { Preview } from "./preview.tsx";

export function Builder({ id, history }: { id: string; history: ChatMessage[] }) {
  const chat = useChat<ChatMessage>({
    id,
    messages: history,
    resume: true,
    transport: new DefaultChatTransport({ api: `/api/apps/${id}/chat`, headers }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const { messages, status, error, resumeStream } = chat;
  const [draft, setDraft] = useState<Draft>({ text: "" });
  const [notice, setNotice] = useState("");
  const [restores, setRestores] = useState(0);

  const last = messages.at(-1);
  const isBusy = status === "submitted" || status === "streaming";
  const isUnfinished = last?.role === "assistant" && (last.metadata?.status ?? "running") === "running";
  const isRefused = APICallError.isInstance(error) && !error.isRetryable;
  const cutOffId = isUnfinished && !isBusy && !isRefused ? last.id : undefined;

  // After a restart or a lost connection, ask for the rest of the reply. Each failure is a new `error`, and so a new try.
  useEffect(() => {
    if (!cutOffId) return;
    const timer = setTimeout(() => resumeStream({ headers: { "Reply-Id": cutOffId } }), error ? 1000 : 3000);
    return () => clearTimeout(timer);
  }, [cutOffId, error, resumeStream]);

  function send(message: Draft) {
    // With a `messageId` it is an edit, which takes the conversation and the files back to that message.
    void chat.sendMessage(message);
    setDraft({ text: "" });
    setNotice("");
  }

  const report = (failure: Error) => setNotice(wordsOf(failure));
  // `chat.stop()` would only disconnect, and the run would continue.
  const stop = () => api("POST", `/${id}/stop`).catch(report);
  // With no argument, `sendMessage` repeats the last request, which the server never runs twice.
  const retry = () => (last?.metadata?.status === "failed" ? chat.regenerate() : chat.sendMessage());

  const versions = messages.filter(({ metadata }) => metadata?.changed.length);
  async function restore(version: ChatMessage) {
    await api("POST", `/${id}/restore/${version.metadata?.seq}`);
    setNotice(`Restored version ${versions.indexOf(version) + 1}.`);
    setRestores(restores + 1);
  }

  const calls = messages.flatMap(({ parts }) => parts.filter(isToolUIPart));
  const revision = `${restores} ${calls.filter(({ state }) => state === "output-available").length}`;

  return (
    <main>
      <section className="chat" aria-label="Chat">
        <div className="scroll">
          <div role="log">
            {messages.length === 0 && <h2>What shall we build?</h2>}
            {messages.map((message) => (
              <article key={message.id} className={message.role}>
                <Parts message={message} onAnswer={message === last ? chat.addToolApprovalResponse : undefined} />
                {message.role === "user" && (
                  <button type="button" onClick={() => setDraft({ text: textOf(message), messageId: message.id })}>
                    Edit
                  </button>
                )}
                {versions.includes(message) && (
                  <button type="button" disabled={isBusy} onClick={() => restore(message).catch(report)}>
                    Restore version {versions.indexOf(message) + 1}
                  </button>
                )}
              </article>
            ))}
          </div>
        </div>
        <p role="status">{cutOffId ? "Reconnecting…" : notice}</p>
        {error && !cutOffId && (
          <p role="alert">
            {wordsOf(error)}{" "}
            <button type="button" onClick={retry}>
              Try again
            </button>
          </p>
        )}
        <Composer draft={draft} isBusy={isBusy || !!cutOffId} onChange={setDraft} onSend={send} onStop={stop} />
      </section>
      {/* While an edit is being sent, the files are on their way back. */}
      <Preview id={id} revision={status === "submitted" ? undefined : revision} />
    </main>
  );
}

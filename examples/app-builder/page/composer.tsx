import type { SyntheticEvent } from "react";

/** `messageId` names the message that is being edited. */
export type Draft = { text: string; messageId?: string };

const suggestions = ["Build a page for a bakery", "Make it dark", "Make it green", "Publish it"];

interface Props {
  draft: Draft;
  isBusy: boolean;
  onChange(draft: Draft): void;
  onSend(draft: Draft): void;
  onStop(): void;
}

export function Composer({ draft, isBusy, onChange, onSend, onStop }: Props) {
  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (!isBusy && draft.text.trim()) onSend(draft);
  }

  return (
    <form onSubmit={submit}>
      <div className="suggestions">
        {suggestions.map((text) => (
          <button key={text} type="button" disabled={isBusy} onClick={() => onSend({ ...draft, text })}>
            {text}
          </button>
        ))}
      </div>
      {draft.messageId && (
        <p>
          An edit takes back all that followed.{" "}
          <button type="button" onClick={() => onChange({ text: "" })}>
            Cancel
          </button>
        </p>
      )}
      <input
        aria-label="Message"
        placeholder="Describe an app, or a change"
        value={draft.text}
        onChange={({ target }) => onChange({ ...draft, text: target.value })}
      />
      {isBusy && (
        <button type="button" onClick={onStop}>
          Stop
        </button>
      )}
      <button type="submit" className="primary" disabled={isBusy}>
        Send
      </button>
    </form>
  );
}

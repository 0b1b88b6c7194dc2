import {
  type ChatAddToolApproveResponseFunction,
  type DynamicToolUIPart,
  getToolName,
  isToolUIPart,
  type ToolUIPart,
} from "ai";
import type { ChatMessage } from "offshoot/ai-sdk";

/** Only the last message can be answered: a new one dismisses the question. */
type Answers = { onAnswer?: ChatAddToolApproveResponseFunction };
type CallProps = { call: ToolUIPart | DynamicToolUIPart };

export const textOf = ({ parts }: ChatMessage) => parts.map((part) => (part.type === "text" ? part.text : "")).join("");

export function Parts({ message, onAnswer }: { message: ChatMessage } & Answers) {
  return message.parts.map((part, index) => {
    const key = `${index} ${part.type}`;
    if (part.type === "text") return <p key={key}>{part.text}</p>;
    if (part.type === "tool-publish") return <Publish key={key} call={part} onAnswer={onAnswer} />;
    return isToolUIPart(part) && <FileCall key={key} call={part} />;
  });
}

/** A call's `input` grows as the model writes it. */
function FileCall({ call }: CallProps) {
  const { path, pattern, content, new_text } = (call.input ?? {}) as Record<string, string | undefined>;
  const code = content ?? new_text;
  return (
    <details className="card" open={call.state === "input-streaming"}>
      <summary>
        {getToolName(call)} <b>{path ?? pattern}</b> {call.errorText}
      </summary>
      <div className="scroll">
        <pre>{code ?? String(call.output ?? "")}</pre>
      </div>
    </details>
  );
}

function Publish({ call, onAnswer }: CallProps & Answers) {
  if (call.state === "approval-requested" && onAnswer) {
    const { id } = call.approval;
    return (
      <div className="card question">
        <p>Make this version public?</p>
        <button type="button" onClick={() => onAnswer({ id, approved: false })}>
          Deny
        </button>
        <button type="button" className="primary" onClick={() => onAnswer({ id, approved: true })}>
          Approve
        </button>
      </div>
    );
  }
  if (call.state !== "output-available")
    return <p className="card">{call.state === "output-denied" ? "Denied." : "Not published."}</p>;
  return (
    <p className="card">
      Published.{" "}
      <a href={String(call.output).replace("Published at ", "")} target="_blank" rel="noreferrer">
        Open the site
      </a>
    </p>
  );
}

import {
  BookOpen,
  Bot,
  FilePlus,
  FileText,
  FolderSearch,
  Hand,
  type LucideIcon,
  MessageCircleQuestion,
  Pencil,
  ScanText,
  Search,
  Terminal,
  Wrench,
} from "lucide-react";
import { Link } from "wouter";
import { editHeading, replacementsIn, usualArguments } from "../../../src/core/calls/argument-names.ts";
import { Badge, Spinner, scrollable } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import { Attachments } from "./attachments.tsx";
import { ChangedFiles } from "./changed-files.tsx";
import { Fold } from "./fold.tsx";
import { CodeBlock, Markdown } from "./markdown.tsx";
import css from "./message.module.css";
import type { Call } from "./messages.ts";

type Arguments = Partial<Record<string, unknown>>;

/** Our own tools: what each is shown as, and the argument that says most about a call. */
const builtIn = new Map<string, [icon: LucideIcon, label: string, main: string]>([
  ["bash", [Terminal, "Run", "command"]],
  ["read", [FileText, "Read", "path"]],
  ["write", [FilePlus, "Write", "path"]],
  ["edit", [Pencil, "Edit", "path"]],
  ["grep", [Search, "Search", "pattern"]],
  ["glob", [FolderSearch, "Find", "pattern"]],
  ["blame", [ScanText, "Blame", "path"]],
  ["ask", [MessageCircleQuestion, "Ask", "question"]],
  ["skill", [BookOpen, "Skill", "name"]],
  ["subagent", [Bot, "Subagent", "prompt"]],
]);

const outcomes = new Map([
  [
    "error",
    <Badge key="" tone="danger">
      Failed
    </Badge>,
  ],
  [
    "interrupted",
    <Badge key="" tone="warning">
      Interrupted
    </Badge>,
  ],
  ["not_run", <Badge key="">Not run</Badge>],
]);

interface CallLineProps {
  id: string;
  call: Call;
  /** What the call has printed so far, if it is running. */
  output?: string;
  waiting?: boolean;
}

/** A call in one line. */
export function summaryOf({ name, input, title }: Call) {
  const [Icon, label, main] = builtIn.get(name) ?? [Wrench, name, ""];
  return { Icon, label, gist: title ?? argumentsOf(name, input)?.[main] ?? (input === "{}" ? "" : input) };
}

export function CallLine({ id, call, output, waiting }: CallLineProps) {
  const { name, result } = call;
  const { Icon, label, gist } = summaryOf(call);
  const { step } = useActions();
  const isRunning = !result && output !== undefined;
  const child = name === "subagent" ? childOf(result?.data) : undefined;
  const isProse = name === "ask" || name === "subagent";

  return (
    <Fold
      id={id}
      icon={isRunning ? <Spinner /> : waiting ? <Hand size={14} className={css.waiting} /> : <Icon size={14} />}
      label={label}
      gist={
        isProse ? (
          String(gist).slice(0, 300).replaceAll("**", "")
        ) : gist ? (
          <code>{String(gist).slice(0, 300)}</code>
        ) : null
      }
      open={(isRunning && output !== "") || (result !== undefined && (name === "ask" || result.seq === step))}
      aside={
        <>
          {outcomes.get(result?.status ?? "")}
          {result && <ChangedFiles entry={result} changes={result} />}
          {child && (
            <Link href={`/s/${child}`} className={css.link}>
              Open its session
            </Link>
          )}
        </>
      }
    >
      <CallInput call={call} />
      {isRunning && output && <Output text={output} following />}
      {result?.text &&
        (isProse ? <Markdown text={result.text} className={css.answer} /> : <Output text={result.text} />)}
      {result && <Attachments entry={result} />}
    </Fold>
  );
}

/** What a call asks for, in the form that is easiest to check. It leaves nothing out, since approvals rest on it. */
export function CallInput({ call: { name, input } }: { call: Pick<Call, "name" | "input"> }) {
  const given = argumentsOf(name, input);
  if (!given) return <CodeBlock text={input} />;
  const { command, content, question, prompt, path, diff } = given;
  const marked = (sign: string, text: string) => text.replace(/^/gm, sign);
  const besides = (...shown: string[]) => {
    const rest = Object.entries(given).filter(([key]) => !shown.includes(key));
    const text = rest.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    return rest.length > 0 && <code className={css.arguments}>{text.join(", ")}</code>;
  };
  const shown = (text: string, language: string, ...keys: string[]) => (
    <>
      {besides(...keys)}
      <CodeBlock text={text} language={language} />
    </>
  );

  if (typeof command === "string") return shown(command, "bash", "command");
  if (typeof diff === "string") return shown(diff, "diff", "diff");
  if (name === "write" && typeof content === "string") return shown(content, String(path), "content");
  const diffs = (name === "edit" ? replacementsIn(given) : []).map(({ old_text, new_text, replace_all }, index) => {
    const heading = given.edits ? `@@ ${editHeading(index, replace_all)} @@\n` : "";
    return `${heading}${marked("-", old_text)}\n${marked("+", new_text)}`;
  });
  if (diffs.length > 0) return shown(diffs.join("\n"), "diff", "old_text", "new_text", "edits");
  if (name === "ask" && typeof question === "string") return <Markdown text={question} />;
  if (name === "subagent" && typeof prompt === "string") return shown(prompt, "markdown", "prompt");
  if (builtIn.has(name)) return besides();
  return input === "{}" ? null : <CodeBlock text={JSON.stringify(given, null, 2)} language="json" />;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours and cursor moves
const escapes = /\x1b\[[0-9;?]*[A-Za-z]/g;

export function Output({ text, following }: { text: string; following?: boolean }) {
  // A progress bar redraws its line after a carriage return.
  const lines = text.replace(escapes, "").trimEnd().split(/\r?\n/);
  const shown = lines.map((line) => line.slice(line.lastIndexOf("\r") + 1));
  return (
    <pre {...scrollable("Output")} className={css.output}>
      {(following ? shown.slice(-12) : shown).join("\n")}
    </pre>
  );
}

/** The call's arguments; none if the model's JSON is broken. */
function argumentsOf(name: string, input: string): Arguments | undefined {
  try {
    const value: unknown = JSON.parse(input);
    return typeof value === "object" && value !== null ? usualArguments(name, { ...value }) : undefined;
  } catch {
    return undefined;
  }
}

const childOf = (data: unknown) =>
  typeof data === "object" && data !== null && "sessionId" in data ? String(data.sessionId) : undefined;

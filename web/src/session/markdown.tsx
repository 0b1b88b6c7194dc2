import { Check, Copy, Image } from "lucide-react";
import { memo, type ReactNode, useMemo, useState } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Tokens } from "../changes/code.tsx";
import { highlight } from "../changes/highlight.ts";
import { useLanguage } from "../changes/languages.ts";
import { cx, IconButton, scrollable, toastError } from "../ui/index.ts";
import css from "./markdown.module.css";

/** Past this a text is data rather than prose, and parsing it would freeze the page. */
const mostCharacters = 100_000;

/** HTML in the text stays text, and nothing is fetched: an image's address could carry off what the model has read. */
export function Markdown({ text, growing, className }: { text: string; growing?: boolean; className?: string }) {
  if (text.length > mostCharacters) return <div className={cx(css.markdown, css.plain, className)}>{text}</div>;
  return (
    <div className={cx(css.markdown, className)}>
      {(growing ? piecesOf(text) : [text]).map((piece, index) => (
        <Piece key={index} text={piece} />
      ))}
    </div>
  );
}

/** Cuts before each paragraph outside a code fence, so that only the last is parsed again as a reply grows. */
function piecesOf(text: string): string[] {
  const pieces = [""];
  let fence: string | undefined;
  for (const line of text.split("\n")) {
    if (!fence && /^[\p{L}#`]/u.test(line) && pieces.at(-1)?.endsWith("\n\n")) pieces.push("");
    pieces[pieces.length - 1] += `${line}\n`;
    const marks = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (!fence) fence = marks;
    else if (marks?.startsWith(fence)) fence = undefined;
  }
  return pieces;
}

const Piece = memo(({ text }: { text: string }) => (
  <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
    {text}
  </ReactMarkdown>
));

const components: Components = {
  a: ({ href, children }) => <Away to={href}>{children}</Away>,
  img: ({ src, alt }) => (
    <Away to={src}>
      <Image size={14} />
      {alt || "Image"}
    </Away>
  ),
  // The box of a task list's item.
  input: ({ checked }) => <input type="checkbox" disabled checked={checked} aria-label="Done" />,
  table: ({ children }) => (
    <div {...scrollable("Table")} className={css.table}>
      <table>{children}</table>
    </div>
  ),
  pre({ node }) {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    const tag = /language-(\S+)/.exec(String(code.properties.className))?.[1];
    return <CodeBlock text={text.replace(/\n$/, "")} language={tag} />;
  },
};

/** A relative link means a file of the agent's, and would lead to a page of ours instead. */
function Away({ to = "", children }: { to?: string; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(to)) return <span title={to}>{children}</span>;
  return (
    <a href={to} title={to} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** `language` is a fence's tag, or a path. */
export function CodeBlock({ text, language: name }: { text: string; language?: string }) {
  const language = useLanguage(name);
  const tokens = useMemo(
    () => highlight(text.split("\n"), language).flatMap((line, index) => (index ? [{ text: "\n" }, ...line] : line)),
    [text, language],
  );
  return (
    <div className={css.code}>
      <pre {...scrollable("Code")}>
        <code>
          <Tokens tokens={tokens} />
        </code>
      </pre>
      <CopyButton text={text} label="Copy code" />
    </div>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers give the clipboard only to localhost and to HTTPS.
  if (!isSecureContext) return null;
  return (
    <IconButton
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : label}
      size="sm"
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true), toastError)}
      onBlur={() => setCopied(false)}
      onPointerLeave={() => setCopied(false)}
    />
  );
}

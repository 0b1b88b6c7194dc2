import { cx } from "../ui/index.ts";
import css from "./code.module.css";
import type { Token } from "./highlight.ts";

/** Grammars have hundreds of token types. These few colours serve them all. */
const colours = new Map(
  Object.entries({
    comment: "comment prolog doctype blockquote coord",
    keyword: "keyword atrule important deleted",
    string: "string char regex attr-value url template-punctuation inserted code-snippet",
    constant: "number boolean constant symbol property attr-name key variable",
    name: "function selector title macro decorator annotation",
    type: "class-name builtin tag namespace",
  }).flatMap(([colour, types]) => types.split(" ").map((type) => [type, css[colour]] as const)),
);

export function Tokens({ tokens }: { tokens: readonly Token[] }) {
  return tokens.map(({ text, type, edited }, index) => {
    const colour = type?.split(" ").find((name) => colours.has(name));
    const className = cx(colour && colours.get(colour), edited && css.edited);
    if (!className) return text;
    return (
      <span key={index} className={className}>
        {text}
      </span>
    );
  });
}

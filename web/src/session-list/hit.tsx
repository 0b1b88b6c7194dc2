import type { SearchHit } from "offshoot/client";
import css from "./sessions-page.module.css";

export const hrefOfHit = ({ session_id, seq, abandoned, entry_id }: SearchHit): string =>
  `/s/${session_id}?step=${seq}${abandoned ? `&at=${entry_id}` : ""}`;

const kinds: Partial<Record<SearchHit["kind"], string>> = {
  user: "Prompt",
  assistant: "Reply",
  tool_result: "Output",
  question: "Question",
  note: "Note",
  compaction: "Summary",
};

/** Where a search matched in a session, with its words marked. */
export function Hit({ hit: { kind, seq, snippet, abandoned }, search }: { hit: SearchHit; search: string }) {
  // Words hold only letters and digits, so they need no escaping. The split leaves each match at an odd index.
  const words = search.normalize("NFC").match(/[\p{L}\p{M}\p{N}]+/gu);
  const pieces = words ? snippet.split(new RegExp(`(${words.join("|")})`, "iu")) : [snippet];
  return (
    <span className={css.hit}>
      <span className={css.place}>
        {kinds[kind] ?? "Entry"} #{seq}
        {abandoned && ", rewound"}
      </span>
      <span className="truncate">
        {pieces.map((text, index) => (index % 2 ? <mark key={index}>{text}</mark> : text))}
      </span>
    </span>
  );
}

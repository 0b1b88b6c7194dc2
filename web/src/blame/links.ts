import type { BlameStep } from "offshoot/client";

export const linkToBlame = (sessionId: string, path: string) =>
  `/s/${sessionId}/blame?${new URLSearchParams({ path })}`;

/** A step that was rewound is no longer in the session's conversation, so its own attempt is opened. */
export const linkToStep = ({ session_id, entry_id, seq, abandoned }: BlameStep) =>
  `/s/${session_id}?step=${seq}${abandoned ? `&at=${entry_id}` : ""}`;

import { ApiError, type Gate } from "offshoot/client";
import { useState } from "react";
import { Checkbox } from "../ui/index.ts";
import { shownCheckpoint } from "./use-diff.ts";

/** Each way past a refusal, with the reason that the server gives for that refusal. */
const overrides = [
  { reason: "hook_failed", label: "Skip the hooks", option: "verify", value: false },
  { reason: "conflict", label: "Accept lines that look like conflict markers", option: "allow_markers", value: true },
  { reason: "secret_found", label: "Accept files that hold a secret", option: "allow_secrets", value: true },
] as const;

/**
 * What a merge dialog sends to the gate: the diff that had been shown when it opened, and what is then overridden. If
 * none had, the work is bound to `described`, the checkpoint that the dialog's message describes.
 */
export function useGate(diffId: string, described?: string) {
  const [options, setOptions] = useState<Gate>(() => ({ reviewed: shownCheckpoint(diffId) }));

  /** An override is offered only once the gate has refused for its reason. */
  const overridesFor = (error: unknown) =>
    overrides
      .filter(({ reason, option }) => option in options || (error instanceof ApiError && error.reason === reason))
      .map(({ label, option, value }) => (
        <Checkbox
          key={option}
          label={label}
          checked={options[option] === value}
          onChange={({ target }) => setOptions({ ...options, [option]: target.checked ? value : undefined })}
        />
      ));
  return { options: { ...options, reviewed: options.reviewed ?? described }, overridesFor };
}

import { useMutation, useQuery } from "@tanstack/react-query";
import type { ConflictedFile, Resolve } from "offshoot/client";
import { client } from "../api/client.ts";
import { Excerpt } from "../changes/excerpt.tsx";
import { Button, Dialog, Loading, Notice, toast, useDraft } from "../ui/index.ts";
import { type Choice, type Choices, sectionsOf, settledText, withEndingsOf } from "./choices.ts";
import css from "./conflict.module.css";
import { MarkedSection, WholeFile } from "./sections.tsx";

interface ConflictDialogProps {
  sessionId: string;
  path: string;
  onSettled: () => Promise<unknown>;
  onClose: () => void;
}

export function ConflictDialog({ sessionId, path, onSettled, onClose }: ConflictDialogProps) {
  const shown = useQuery({
    queryKey: ["conflict", sessionId, path],
    queryFn: () => client.sessions.conflict(sessionId, path),
    gcTime: 0,
    // What is settled must be what the user has read, so it changes only after a refusal has said so.
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  const file = shown.data;
  const [choices = {}, setChoices] = useDraft<Choices>(`conflict ${sessionId} ${path}`);
  const settle = useMutation({
    mutationFn: (how: Pick<Resolve, "take" | "text">) =>
      client.sessions.resolve(sessionId, { ...how, paths: [path], reviewed: file?.checkpoint }),
    async onSuccess() {
      await onSettled();
      setChoices(undefined);
      onClose();
      toast(`Settled ${path}.`);
    },
    onError: () => shown.refetch(),
    meta: { inline: true },
  });

  const sections = file?.parts ? sectionsOf(file.parts) : [];
  const keys = file?.parts ? sections.map(({ key }) => key) : file ? [keyOfWhole(file)] : [];
  const control = (key: string) => ({
    choice: choices[key],
    onChoose: (choice: Choice) => setChoices({ ...choices, [key]: { ...choices[key], ...choice } }),
  });
  const takeAll = (take: "session" | "base") => (
    <Button
      onClick={() =>
        setChoices({ ...choices, ...Object.fromEntries(keys.map((key) => [key, { ...choices[key], take }])) })
      }
    >
      All the {take}'s
    </Button>
  );
  const stale = shown.isPending ? [] : Object.entries(choices).filter(([key, { text }]) => text && !keys.includes(key));
  const how = file && settlementOf(file, choices);
  return (
    <Dialog
      wide="full"
      title={`Settle ${path}`}
      description={file && describe(file, keys.filter((key) => choices[key]).length, keys.length)}
      onClose={onClose}
      error={shown.error ?? settle.error}
      footer={
        keys.length > 1 && (
          <span className={css.all}>
            {takeAll("session")}
            {takeAll("base")}
          </span>
        )
      }
      action={{ label: "Settle", onSubmit: () => how && settle.mutate(how), busy: settle.isPending, disabled: !how }}
    >
      {shown.isPending && <Loading />}
      {stale.map(([key, { text = "" }]) => (
        <Notice key={key} tone="warning">
          You wrote this for lines that have changed since. It is not used.
          <Excerpt label="Your earlier text" text={text} className={css.earlier} />
        </Notice>
      ))}
      {file && !file.parts && <WholeFile file={file} {...control(keyOfWhole(file))} />}
      {sections.map((section, index) => (
        <MarkedSection
          key={section.key}
          title={`Conflict ${index + 1} of ${sections.length}`}
          section={section}
          {...control(section.key)}
        />
      ))}
    </Dialog>
  );
}

const keyOfWhole = ({ now, sides }: ConflictedFile) => JSON.stringify([now, sides?.session.bytes, sides?.base.bytes]);

function settlementOf(file: ConflictedFile, choices: Choices): Pick<Resolve, "take" | "text"> | undefined {
  if (file.parts) {
    const text = settledText(file.parts, choices);
    return text === undefined ? undefined : { text };
  }
  const { take, text = "" } = choices[keyOfWhole(file)] ?? {};
  if (take === "edit") return { text: withEndingsOf(file.now.text ?? "", text) };
  return take === "session" || take === "base" ? { take } : undefined;
}

function describe({ parts, sides }: ConflictedFile, chosen: number, all: number): string {
  if (parts) return `${chosen} of ${all} chosen. What git could merge is kept, and the agent is told.`;
  const absent = (["session", "base"] as const).find((side) => sides?.[side].kind === "absent");
  if (absent) return `The ${absent} does not have this file: it was deleted or moved there, or never added.`;
  return "This file cannot be settled line by line here. Where git could merge parts of it, those are kept.";
}

import { useQuery } from "@tanstack/react-query";
import { FileText, ScanText, SearchX } from "lucide-react";
import type { Blame } from "offshoot/client";
import { type ReactNode, useId, useState } from "react";
import { Button, EmptyState, Input, Loading, plural, useParam } from "../ui/index.ts";
import { describeError } from "../ui/notice.tsx";
import css from "./blame.module.css";
import { BlameLines } from "./blame-lines.tsx";

interface BlameViewProps {
  /** Tells this session or checkout from others. */
  source: string;
  blame: (path: string) => Promise<Blame>;
  /** The paths to suggest. */
  files?: readonly string[];
  /** Shown before the path. */
  children?: ReactNode;
}

/** The file that the address names as `?path=`, and a field for choosing another. */
export function BlameView({ source, blame, files = [], children }: BlameViewProps) {
  const [path, setPath] = useParam("path");
  const query = useQuery({ queryKey: ["blame", source, path], queryFn: () => blame(path), enabled: path !== "" });
  const { data, error } = query;
  const written = data?.lines.filter(({ entry_id }) => entry_id).length ?? 0;
  return (
    <div className={css.view}>
      <div className={css.toolbar}>
        {children}
        <PathForm key={path} {...{ path, files }} onChoose={(to) => (to === path ? query.refetch() : setPath(to))} />
        {data && !error && (
          <p>{`${written.toLocaleString("en")} of ${plural(data.lines.length, "line")} traced to a step`}</p>
        )}
      </div>
      {!path ? (
        <EmptyState icon={ScanText} title="Choose a file">
          Each line that an agent wrote leads to the step and the prompt behind it.
        </EmptyState>
      ) : error ? (
        <EmptyState icon={SearchX} title={describeError(error).message}>
          {describeError(error).hint}
        </EmptyState>
      ) : !data ? (
        <Loading />
      ) : data.lines.length === 0 ? (
        <EmptyState icon={FileText} title="This file is empty" />
      ) : (
        <BlameLines key={`${source} ${path}`} blame={data} />
      )}
    </div>
  );
}

const maxSuggestions = 50;

function PathForm({ path, files, onChoose }: { path: string; files: readonly string[]; onChoose(path: string): void }) {
  const [typed, setTyped] = useState(path);
  const listId = useId();
  const wanted = typed.toLowerCase();
  const suggested = files.filter((file) => file.toLowerCase().includes(wanted)).slice(0, maxSuggestions);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onChoose(typed);
      }}
    >
      <Input
        aria-label="File"
        placeholder="src/index.ts"
        list={listId}
        spellCheck={false}
        autoCapitalize="none"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <datalist id={listId}>
        {suggested.map((file) => (
          <option key={file} value={file} />
        ))}
      </datalist>
      <Button type="submit">Show</Button>
    </form>
  );
}

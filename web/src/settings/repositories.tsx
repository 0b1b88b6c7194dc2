import { useMutation } from "@tanstack/react-query";
import type { Repository } from "offshoot/client";
import { useState } from "react";
import { useRepositories } from "../api/board.ts";
import { client } from "../api/client.ts";
import { queryClient } from "../api/queries.ts";
import { Button, Dialog, ErrorNotice, Field, Input, Select, useDraft } from "../ui/index.ts";
import css from "./settings.module.css";

function useAddRepository(onAdded?: (repository: Repository) => void) {
  const [path = "", setPath] = useDraft<string>("repository path");
  const add = useMutation({
    async mutationFn() {
      const repository = await client.repositories.add(path.trim());
      await queryClient.invalidateQueries({ queryKey: ["repositories"] });
      setPath(undefined);
      onAdded?.(repository);
    },
    meta: { inline: true },
  });
  const input = (
    <Input
      required
      spellCheck={false}
      placeholder="~/code/project"
      value={path}
      onChange={(event) => setPath(event.target.value)}
    />
  );
  return { add, input };
}

export function AddRepositoryForm() {
  const { add, input } = useAddRepository();
  return (
    <form
      className={css.add}
      onSubmit={(event) => {
        event.preventDefault();
        add.mutate();
      }}
    >
      <Field label="Path of a git repository on the server's machine">{input}</Field>
      <Button type="submit" busy={add.isPending}>
        Add
      </Button>
      {add.error && <ErrorNotice error={add.error} />}
    </form>
  );
}

function AddRepositoryDialog({ onClose }: { onClose: (added?: Repository) => void }) {
  const { add, input } = useAddRepository(onClose);
  return (
    <Dialog
      title="Add a repository"
      onClose={() => onClose()}
      error={add.error}
      action={{ label: "Add", onSubmit: add.mutate, busy: add.isPending }}
    >
      <Field label="Path" hint="Any folder of a git repository on the server's machine.">
        {input}
      </Field>
    </Dialog>
  );
}

interface RepositorySelectProps {
  value: Repository | undefined;
  onChange: (repository: Repository | undefined) => void;
}

export function RepositorySelect({ value, onChange }: RepositorySelectProps) {
  const { data: all = [] } = useRepositories();
  const [adding, setAdding] = useState(false);
  const labelOf = ({ name, path }: Repository) => (all.filter((other) => other.name === name).length > 1 ? path : name);
  return (
    <>
      <Field label="Repository">
        <Select
          value={value?.id ?? ""}
          onChange={({ target }) =>
            target.value === "+" ? setAdding(true) : onChange(all.find(({ id }) => id === target.value))
          }
        >
          {all.map((repository) => (
            <option key={repository.id} value={repository.id}>
              {labelOf(repository)}
            </option>
          ))}
          <option value="">None (no files)</option>
          <option value="+">Add a repository…</option>
        </Select>
      </Field>
      {adding && (
        <AddRepositoryDialog
          onClose={(added) => {
            setAdding(false);
            if (added) onChange(added);
          }}
        />
      )}
    </>
  );
}

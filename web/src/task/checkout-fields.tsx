import { Plus, X } from "lucide-react";
import type { CreateTask } from "offshoot/client";
import { useRepositories } from "../api/board.ts";
import { RepositorySelect } from "../settings/repositories.tsx";
import { Button, Field, FieldRow, IconButton, Input, Select } from "../ui/index.ts";
import css from "./checkout-fields.module.css";

export type Checkout = NonNullable<CreateTask["repositories"]>[number];

/** The repositories that a task works in. The same one may come twice, on two branches. */
export function CheckoutFields({ value, onChange }: { value: Checkout[]; onChange: (value: Checkout[]) => void }) {
  const { data: repositories = [] } = useRepositories();
  const next = repositories.find(({ id }) => !value.some((each) => each.repository_id === id)) ?? repositories[0];
  const rows = value.length > 0 ? value : [undefined];

  const fieldsOf = (checkout: Checkout | undefined, index: number) => {
    const put = (...replacement: Checkout[]) => onChange(value.toSpliced(index, 1, ...replacement));
    const repository = repositories.find(({ id }) => id === checkout?.repository_id);
    const base = checkout?.base_branch ?? repository?.default_branch ?? "";
    return (
      <fieldset key={index} aria-label={`Checkout ${index + 1}`} className={css.checkout}>
        <FieldRow>
          <RepositorySelect
            value={repository}
            onChange={(chosen) => (chosen ? put({ repository_id: chosen.id }) : put())}
          />
          <Field label="Base branch">
            <Select
              disabled={!checkout}
              value={base}
              onChange={(event) => checkout && put({ ...checkout, base_branch: event.target.value })}
            >
              {[...new Set([...(repository?.branches ?? []), base])].map((branch) => (
                <option key={branch}>{branch}</option>
              ))}
            </Select>
          </Field>
          <Field label="Work on branch">
            <Input
              disabled={!checkout}
              placeholder={checkout && "A new one"}
              spellCheck={false}
              value={checkout?.checkout_branch ?? ""}
              onChange={(event) => checkout && put({ ...checkout, checkout_branch: event.target.value.trim() || null })}
            />
          </Field>
        </FieldRow>
        {value.length > 1 && <IconButton icon={X} label="Remove this checkout" onClick={() => put()} />}
      </fieldset>
    );
  };

  return (
    <div className={css.checkouts}>
      {rows.map(fieldsOf)}
      {next && value.length > 0 && (
        <Button variant="ghost" size="sm" icon={Plus} onClick={() => onChange([...value, { repository_id: next.id }])}>
          Another repository or branch
        </Button>
      )}
    </div>
  );
}

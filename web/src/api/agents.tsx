import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";
import { Field, FieldRow, Input, Select } from "../ui/index.ts";
import { client } from "./client.ts";

/** An agent or a model that is left out keeps its default. */
export interface AgentChoice {
  agentId?: string;
  model?: string;
}

export const useModels = () => useQuery({ queryKey: ["models"], queryFn: () => client.models() });

interface AgentFieldsProps {
  value: AgentChoice;
  onChange: (value: AgentChoice) => void;
  /** What to call the agent and the model that apply when none is chosen. */
  defaults?: { agent?: string | null; model?: string | null };
  /** A repository whose own agents are offered too. */
  workspace?: string | null;
  /** More fields for the same row. */
  children?: ReactNode;
}

export function AgentFields({ value, onChange, defaults, workspace, children }: AgentFieldsProps) {
  const suggestions = useId();
  const { data: models } = useModels();
  const { data: agents = [] } = useQuery({
    queryKey: ["agents", workspace],
    queryFn: async () => (await client.agents({ limit: 1000, order: "asc", workspace: workspace ?? undefined })).data,
  });
  const chosen = agents.find(({ id }) => id === value.agentId);
  const usual = defaults?.agent ?? "default";
  const others = agents.filter((agent) => agent.name !== usual || agent === chosen);
  return (
    <FieldRow>
      <Field label="Agent">
        <Select
          value={value.agentId ?? ""}
          onChange={(event) => onChange({ ...value, agentId: event.target.value || undefined })}
        >
          <option value="">{usual}</option>
          {value.agentId && !chosen && <option>{value.agentId}</option>}
          {others.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </Select>
      </Field>
      <Field label="Model" long>
        <Input
          list={suggestions}
          spellCheck={false}
          placeholder={chosen?.model ?? defaults?.model ?? models?.default ?? "provider/model"}
          value={value.model ?? ""}
          onChange={(event) => onChange({ ...value, model: event.target.value.trim() || undefined })}
        />
        <datalist id={suggestions}>
          {models?.models.map((model) => (
            <option key={model} value={model} />
          ))}
        </datalist>
      </Field>
      {children}
    </FieldRow>
  );
}

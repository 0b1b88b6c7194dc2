import { useMutation } from "@tanstack/react-query";
import { Check, ChevronRight, FolderGit2, Plus, Workflow, X } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useModels } from "../api/agents.tsx";
import { useRepositories, useWorkflows } from "../api/board.ts";
import { client } from "../api/client.ts";
import { Badge, Button, ErrorNotice, IconButton, PageTitle, Section, Sheet } from "../ui/index.ts";
import { AddRepositoryForm } from "./repositories.tsx";
import css from "./settings.module.css";

export function SettingsPage() {
  return (
    <Sheet>
      <PageTitle>Settings</PageTitle>
      <h1 className={css.title}>Settings</h1>
      <Repositories />
      <Workflows />
      <Models />
    </Sheet>
  );
}

function Repositories() {
  const { data: repositories = [], error, refetch } = useRepositories();
  const remove = useMutation({ mutationFn: client.repositories.remove, onSuccess: () => refetch() });
  return (
    <Section title="Repositories" description="A task works in its own checkout of one or more of these.">
      {error && <ErrorNotice error={error} />}
      <ul className={css.rows}>
        {repositories.map(({ id, name, path, default_branch }) => (
          <li key={id} className={css.row}>
            <FolderGit2 size={14} />
            <strong className="truncate">{name}</strong>
            <code className="truncate" title={path}>
              {path}
            </code>
            <Badge tone={default_branch ? "neutral" : "warning"}>{default_branch ?? "No branch"}</Badge>
            <IconButton icon={X} size="sm" label={`Take ${name} off this list`} onClick={() => remove.mutate(id)} />
          </li>
        ))}
      </ul>
      <AddRepositoryForm />
    </Section>
  );
}

function Workflows() {
  const [, navigate] = useLocation();
  const { data: workflows = [], error } = useWorkflows();
  const create = (
    <Button icon={Plus} onClick={() => navigate("/settings/new-workflow")}>
      New workflow
    </Button>
  );
  return (
    <Section title="Workflows" description="A board's columns, and what happens in each." actions={create}>
      {error && <ErrorNotice error={error} />}
      <ul className={css.rows}>
        {workflows.map(({ id, name, steps }) => (
          <li key={id}>
            <Link href={`/settings/workflows/${id}`} className={css.row}>
              <Workflow size={14} />
              <strong className="truncate">{name}</strong>
              <span className="truncate">{steps.map((step) => step.name).join(" → ")}</span>
              <ChevronRight size={14} />
            </Link>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Models() {
  const { data: models, error } = useModels();
  const description = (
    <>
      {models?.default && (
        <>
          New sessions use <code>{models.default}</code>.{" "}
        </>
      )}
      Keys come from the environment of <code>offshoot serve</code>.
    </>
  );
  return (
    <Section title="Models" description={description}>
      {error && <ErrorNotice error={error} />}
      <ul className={css.rows}>
        {models?.providers.map(({ provider, variable, ready }) => (
          <li key={provider} className={css.row}>
            <strong className={css.provider}>{provider}</strong>
            <code className="truncate">{variable}</code>
            {ready ? (
              <Badge tone="success" icon={Check}>
                Set
              </Badge>
            ) : (
              <Badge>Not set</Badge>
            )}
          </li>
        ))}
      </ul>
    </Section>
  );
}

import { Archive, Pencil, Plus, SearchX, Trash2 } from "lucide-react";
import type { Workflow } from "offshoot/client";
import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import { useTasks, useWorkflows } from "../api/board.ts";
import { DeletedDialog } from "../deleting/deleted-dialog.tsx";
import { type NewTask, NewTaskDialog } from "../task/task-dialog.tsx";
import {
  Button,
  EmptyState,
  IconButton,
  Menu,
  PageTitle,
  Pending,
  SearchBox,
  Toolbar,
  useParam,
  useShortcut,
} from "../ui/index.ts";
import { useStored } from "../ui/stored.ts";
import { Board } from "./board.tsx";
import { matches } from "./columns.ts";
import { Welcome } from "./welcome.tsx";

export function BoardPage() {
  const [workflowId, setWorkflowId] = useWorkflowId();
  const [search, setSearch] = useParam("q");
  const [archivedParam, setArchived] = useParam("archived");
  const archived = archivedParam !== "";
  const [draft, setDraft] = useState<NewTask>();
  const [showsDeleted, setShowsDeleted] = useState(false);
  const workflows = useWorkflows();
  const query = useTasks({ include_archived: archived });
  const workflow = workflows.data?.find(({ id }) => id === workflowId) ?? workflows.data?.[0];
  const create = () => setDraft({ workflow_id: workflow?.id });
  useShortcut("c", create);
  if (!workflows.data || !workflow) return <Pending query={workflows} />;

  const tasks = query.data?.filter((task) => task.workflow_id === workflow.id && task.archived === archived);
  const waiting = tasks?.filter(({ state }) => state === "waiting").length;

  function content(workflow: Workflow) {
    if (!tasks) return <Pending query={query} />;
    if (archived && tasks.length === 0)
      return (
        <EmptyState icon={Archive} title="Nothing is archived">
          Archiving takes a task off the board and frees its folder. Its sessions and its work are kept.
        </EmptyState>
      );
    if (tasks.length === 0 && workflow === workflows.data?.[0]) return <Welcome onCreate={create} />;
    if (search.trim() && !tasks.some((task) => matches(task, search)))
      return (
        <EmptyState
          icon={SearchX}
          title="No task matches"
          action={<Button onClick={() => setSearch("")}>Clear the search</Button>}
        >
          No title, description or repository here holds “{search}”.
        </EmptyState>
      );
    return (
      <Board
        key={workflow.id}
        {...{ workflow, tasks, search, archived }}
        onAdd={(step) => setDraft({ workflow_id: workflow.id, workflow_step_id: step.id })}
      />
    );
  }

  return (
    <>
      <PageTitle>{waiting ? `(${waiting}) Board` : "Board"}</PageTitle>
      <Toolbar
        heading={
          <>
            <h1>{archived ? "Archived" : "Board"}</h1>
            <WorkflowMenu all={workflows.data} current={workflow} onChange={setWorkflowId} />
          </>
        }
      >
        <SearchBox label="Search tasks" value={search} onChange={setSearch} />
        <IconButton
          icon={Archive}
          label="Show archived tasks"
          aria-pressed={archived}
          onClick={() => setArchived(archived ? "" : "1")}
        />
        <IconButton icon={Trash2} label="Recently deleted" onClick={() => setShowsDeleted(true)} />
        <Button variant="primary" icon={Plus} aria-keyshortcuts="c" onClick={create}>
          New task
        </Button>
      </Toolbar>
      {content(workflow)}
      {showsDeleted && <DeletedDialog onClose={() => setShowsDeleted(false)} />}
      {draft && <NewTaskDialog fields={draft} onClose={() => setDraft(undefined)} />}
    </>
  );
}

/** The workflow in the address, or else the last one shown, so that a link to the board leads back to it. */
function useWorkflowId(): [string, (id: string) => void] {
  const [asked, setAsked] = useParam("workflow");
  const [last, setLast] = useStored(localStorage, "workflow");
  useEffect(() => {
    if (asked && asked !== last) setLast(asked);
  });
  return [asked || last, setAsked];
}

function WorkflowMenu({ all, current, onChange }: { all: Workflow[]; current: Workflow; onChange(id: string): void }) {
  const [, navigate] = useLocation();
  const choices = all.map(({ id, name }) => ({
    label: name,
    checked: id === current.id,
    onSelect: () => onChange(id),
  }));
  const edit = {
    label: "Edit this workflow",
    icon: Pencil,
    onSelect: () => navigate(`/settings/workflows/${current.id}`),
  };
  return (
    <Menu label="Workflow" variant="ghost" items={[...choices, "separator", edit]}>
      {current.name}
    </Menu>
  );
}

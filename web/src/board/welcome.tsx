import { Check } from "lucide-react";
import type { ReactNode } from "react";
import { useModels } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { AddRepositoryForm } from "../settings/repositories.tsx";
import { Button, Kbd, Pending } from "../ui/index.ts";
import css from "./welcome.module.css";

/** Stands in for a board with no tasks, and says what is left to set up. */
export function Welcome({ onCreate }: { onCreate: () => void }) {
  const repositories = useRepositories();
  const models = useModels();
  if (!repositories.data) return <Pending query={repositories} />;
  if (!models.data) return <Pending query={models} />;
  const names = repositories.data.map(({ name }) => name);
  const model = models.data.default;

  return (
    <div className={css.scroller}>
      <div className={css.welcome}>
        <h2>Put an agent to work</h2>
        <p>Each task gets a checkout and a branch of its own. Your own files change only when you merge.</p>
        <ol className={css.steps}>
          <Step number={1} title="Add a repository" done={names.length > 0}>
            {names.length > 0 ? (
              <p>Tasks can work in {new Intl.ListFormat("en").format(names)}.</p>
            ) : (
              <AddRepositoryForm />
            )}
          </Step>
          <Step number={2} title="Connect a model" done={model !== null}>
            {model ? (
              <p>
                New sessions use <code>{model}</code>.
              </p>
            ) : (
              <p>
                Set <code>ANTHROPIC_API_KEY</code>, <code>OPENAI_API_KEY</code> or <code>GEMINI_API_KEY</code>, and
                start <code>offshoot serve</code> again. For a local model, set <code>OFFSHOOT_MODEL</code> instead.
              </p>
            )}
          </Step>
          <Step number={3} title="Describe a task" done={false}>
            <p>Watch the agent work, comment on its changes, and merge them.</p>
            <Button aria-keyshortcuts="c" onClick={onCreate}>
              Create a task <Kbd>C</Kbd>
            </Button>
          </Step>
        </ol>
      </div>
    </div>
  );
}

function Step({
  number,
  title,
  done,
  children,
}: {
  number: number;
  title: string;
  done: boolean;
  children: ReactNode;
}) {
  return (
    <li data-done={done || undefined}>
      <span className={css.mark}>
        {done ? <Check size={13} strokeWidth={3} role="img" aria-label="Done" /> : number}
      </span>
      <div>
        <h3>{title}</h3>
        {children}
      </div>
    </li>
  );
}

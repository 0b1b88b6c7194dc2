import { useQuery } from "@tanstack/react-query";
import { MonitorOff, MonitorPlay, Play, RefreshCw, Square } from "lucide-react";
import type { DevCommand, Session, Tree } from "offshoot/client";
import { useState } from "react";
import { client } from "../api/client.ts";
import { Button, Checkbox, EmptyState, IconButton, Input, Pending, useParam } from "../ui/index.ts";
import { PreviewColumn } from "./preview-column.tsx";
import css from "./previews.module.css";
import { useDevServers } from "./use-dev-servers.ts";

const shownAtFirst = 3;
const isOnServersMachine = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);

/** A subagent is left out, since it works in its parent's folder. */
const familyOf = ({ session, forks }: Tree): Session[] =>
  session.parent_session_id ? [] : [session, ...forks.flatMap(familyOf)];

/** The session, then its forks, then the rest of its family; within each, the oldest first. */
function nearestFirst(tree: Tree, session: Session): Session[] {
  const others = familyOf(tree).filter(({ id, has_files, archived }) => id !== session.id && has_files && !archived);
  const isOwnFork = ({ forked_from }: Session) => Number(forked_from?.session_id === session.id);
  return [session, ...others.sort((a, b) => isOwnFork(b) - isOwnFork(a) || a.created_at - b.created_at)];
}

/** The project's server in a session and in its forks, side by side. */
export function Previews({ session }: { session: Session }) {
  const { id } = session;
  const tree = useQuery({ queryKey: ["tree", id], queryFn: () => client.sessions.tree(id), meta: { live: true } });
  const dev = useQuery({ queryKey: ["dev-command", id], queryFn: () => client.sessions.devCommand(id) });
  if (!isOnServersMachine) {
    return (
      <EmptyState icon={MonitorOff} title="Previews show only on the server's machine">
        Open the board there, at <code>127.0.0.1</code>.
      </EmptyState>
    );
  }
  if (!tree.data) return <Pending query={tree} />;
  if (!dev.data) return <Pending query={dev} />;
  return <Compared family={nearestFirst(tree.data, session)} dev={dev.data} onCheckAgain={() => dev.refetch()} />;
}

function Compared({ family, dev, onCheckAgain }: { family: Session[]; dev: DevCommand; onCheckAgain: () => void }) {
  const [asked, setAsked] = useParam("show");
  const [path, setPath] = useParam("path");
  const [loads, setLoads] = useState(0);
  const chosen = family.filter(({ id }) => asked.split(",").includes(id));
  const shown = chosen.length > 0 ? chosen : family.slice(0, shownAtFirst);
  const servers = useDevServers(shown);
  const startable = servers.filter(({ status }) => status === "stopped" || status === "failed");

  // A program may have started the service with a command of its own.
  if (dev.command === null && servers.every(({ service }) => !service)) return <NoCommand {...{ dev, onCheckAgain }} />;

  function toggle(session: Session) {
    const next = shown.includes(session) ? shown.filter((each) => each !== session) : [...shown, session];
    setAsked(next.map(({ id }) => id).join(","));
  }
  return (
    <>
      <div className={css.controls}>
        <form
          className={css.address}
          onSubmit={(event) => {
            event.preventDefault();
            setPath(String(new FormData(event.currentTarget).get("path")).replace(/^\/+/, ""));
            setLoads(loads + 1);
          }}
        >
          <Input name="path" aria-label="Path in every preview" defaultValue={`/${path}`} spellCheck={false} />
          <IconButton type="submit" icon={RefreshCw} label="Load in every preview" />
        </form>
        {family.length > 1 && (
          <fieldset aria-label="Sessions to show" className={css.choices}>
            {family.map((session) => (
              <Checkbox
                key={session.id}
                label={session.name}
                checked={shown.includes(session)}
                disabled={shown.length === 1 && shown.includes(session)}
                onChange={() => toggle(session)}
              />
            ))}
          </fieldset>
        )}
        {shown.length > 1 && (
          <div className={css.all}>
            <Button icon={Square} onClick={() => servers.map((server) => server.stop())}>
              Stop all
            </Button>
            <Button
              variant={startable.length > 0 ? "primary" : "secondary"}
              icon={Play}
              onClick={() => startable.map((server) => server.start())}
            >
              Start all
            </Button>
          </div>
        )}
      </div>
      <div className={css.columns}>
        {servers.map((server) => (
          <PreviewColumn key={server.session.id} {...{ server, path, loads }} command={dev.command} />
        ))}
      </div>
    </>
  );
}

function NoCommand({ dev: { untrusted }, onCheckAgain }: { dev: DevCommand; onCheckAgain: () => void }) {
  const action = <Button onClick={onCheckAgain}>Check again</Button>;
  return untrusted ? (
    <EmptyState icon={MonitorPlay} title="This project's settings are not trusted yet" action={action}>
      A preview runs their <code>dev</code> command. Read <code className={css.file}>{untrusted}</code>, then run{" "}
      <code>offshoot trust</code> in that repository.
    </EmptyState>
  ) : (
    <EmptyState icon={MonitorPlay} title="Say how the project's server starts" action={action}>
      Add a line like this to <code>.offshoot/config.yaml</code> in your checkout, then run <code>offshoot trust</code>{" "}
      there.
      <code className={css.example}>dev: npm run dev -- --port $PORT</code>
    </EmptyState>
  );
}

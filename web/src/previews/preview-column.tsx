import { useQuery } from "@tanstack/react-query";
import { CircleAlert, Play, Square, SquareTerminal } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { client } from "../api/client.ts";
import { statusOf } from "../api/status.ts";
import { useLookingAt } from "../notifications/looking.ts";
import { Badge, Button, cx, ErrorNotice, IconButton, Spinner, StatusIcon } from "../ui/index.ts";
import { describeError } from "../ui/notice.tsx";
import css from "./previews.module.css";
import { type DevServer, pollMs, serviceName } from "./use-dev-servers.ts";

/** A preview is a model's code, so it may neither move the board's window nor open one, where it could pose as the board. */
const permissions = "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads";

interface PreviewColumnProps {
  server: DevServer;
  command: string | null;
  /** Without its first slash. */
  path: string;
  /** The page is loaded again when this changes. */
  loads: number;
}

export function PreviewColumn({ server, command, path, loads }: PreviewColumnProps) {
  const { session, service, status } = server;
  const [showsOutput, setShowsOutput] = useState(false);
  useLookingAt(session.id);
  const isUp = status === "running" || status === "starting";
  return (
    <section aria-label={`Preview of ${session.name}`} className={css.column}>
      <header>
        <h2 className="truncate" title={session.title}>
          <Link href={`/s/${session.id}`}>{session.name}</Link>
        </h2>
        {statusOf(session) !== "idle" && <StatusIcon status={statusOf(session)} />}
        {status === "failed" && (
          <Badge tone="danger" icon={CircleAlert}>
            Failed
          </Badge>
        )}
        <span className={css.port}>{status === "running" && `Port ${service?.port}`}</span>
        <IconButton
          icon={SquareTerminal}
          label="Output"
          size="sm"
          aria-pressed={showsOutput}
          disabled={!isUp}
          onClick={() => setShowsOutput(!showsOutput)}
        />
        <Button size="sm" icon={isUp ? Square : Play} onClick={isUp ? server.stop : server.start}>
          {isUp ? "Stop" : "Start"}
        </Button>
      </header>
      {status === "running" && service ? (
        <iframe
          // A rewind can restart the server between two polls.
          key={`${loads} ${service.listening_since}`}
          title={`The page of ${session.name}`}
          src={`${service.preview_url}/${path}`}
          sandbox={permissions}
          referrerPolicy="no-referrer"
        />
      ) : status === "failed" ? (
        <Failure error={server.error} />
      ) : (
        <div role="status" className={css.idle}>
          <p>
            {status === "starting" && <Spinner />}
            {status === "starting" ? "Waiting for it to listen" : "Not running"}
          </p>
          <code>{service?.command ?? command}</code>
        </div>
      )}
      {showsOutput && isUp && service && <Output sessionId={session.id} />}
    </section>
  );
}

/** A failed service's message is one line, and then its last output. */
function Failure({ error }: { error: unknown }) {
  const { message, hint } = describeError(error);
  const [cause, ...output] = message.split("\n");
  return (
    <>
      <ErrorNotice error={{ message: cause }} className={css.failure} />
      {output.length > 0 && <Log text={output.join("\n")} />}
      {hint && <p className={css.hint}>{hint}</p>}
    </>
  );
}

function Output({ sessionId }: { sessionId: string }) {
  const { data } = useQuery({
    queryKey: ["services", sessionId, "output"],
    queryFn: () => client.sessions.serviceOutput(sessionId, serviceName),
    refetchInterval: pollMs,
  });
  return <Log className={css.drawer} text={data ? data.output || "It has printed nothing." : ""} />;
}

const Log = ({ text, className }: { text: string; className?: string }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
  <div role="log" aria-label="The server's output" tabIndex={0} className={cx(css.log, className)}>
    <pre>{text}</pre>
  </div>
);

import { useQuery } from "@tanstack/react-query";
import type { Session } from "offshoot/client";
import { Link } from "wouter";
import { client } from "../api/client.ts";
import { statusOf } from "../api/status.ts";
import { Ago, Badge, cx, formatCost, modelName, Pending, StatusIcon } from "../ui/index.ts";
import { type Branch, branchesOf } from "./branches.ts";
import css from "./fork-tree.module.css";

const [rowHeight, bend, margin] = [52, 12, 16];

/** The session's whole family: its source, every fork and subagent, and what rewinds left behind. */
export function ForkTree({ sessionId, onLeave }: { sessionId: string; onLeave?: () => void }) {
  const tree = useQuery({
    queryKey: ["tree", sessionId],
    queryFn: () => client.sessions.tree(sessionId),
    meta: { live: true },
  });
  if (!tree.data) return <Pending query={tree} />;
  const branches = branchesOf(tree.data);
  const current = branches.findIndex(({ session }) => session.id === sessionId);
  return (
    <div className={css.tree}>
      <div>
        <Graph branches={branches} current={current} />
        <ul aria-label="Forks and rewinds">
          {branches.map((branch, row) => (
            <li key={branch.attempt?.entry_id ?? branch.session.id} style={{ height: rowHeight }}>
              <Label
                branch={branch}
                source={branches[branch.from?.row ?? -1]?.session}
                isCurrent={row === current}
                onClick={onLeave}
              />
            </li>
          ))}
        </ul>
      </div>
      {branches.length === 1 && (
        <p>
          There are no forks yet. <strong>Fork</strong>, on any message, tries another way from that moment. What a
          rewind leaves behind is drawn here too.
        </p>
      )}
    </div>
  );
}

function Graph({ branches, current }: { branches: readonly Branch[]; current: number }) {
  const columns = Math.max(...branches.map(({ column }) => column)) + 1;
  const step = Math.max(bend + 2, Math.min(56, (innerWidth < 720 ? 100 : 280) / columns));
  const x = (column: number) => margin + column * step;
  const y = (row: number) => (row + 0.5) * rowHeight;
  const end = x(columns);

  const lineOf = ({ column, from }: Branch, row: number, to = end) =>
    from
      ? `M${x(column)} ${y(from.row)}V${y(row) - bend}q0 ${bend} ${bend} ${bend}H${to}`
      : `M${x(column)} ${y(row)}H${to}`;
  /** The way from the root to a row, as far along that as `to`. */
  function wayTo(row: number, to: number): string {
    const branch = branches[row];
    return branch ? wayTo(branch.from?.row ?? -1, x(branch.column)) + lineOf(branch, row, to) : "";
  }
  const joints = new Map(
    branches.flatMap(({ column, from }) => (from ? [[`${from.row} ${column}`, { column, ...from }]] : [])),
  );

  return (
    <svg width={end + 8} height={branches.length * rowHeight} aria-hidden>
      {branches.map((branch, row) => (
        <path key={row} d={lineOf(branch, row)} className={cx(branch.attempt && css.left)} />
      ))}
      <path d={wayTo(current, end)} className={css.way} />
      <circle cx={x(0)} cy={y(0)} r={3} className={css.here} />
      {[...joints].map(([key, { column, row, seq }]) => (
        <g key={key}>
          <circle cx={x(column)} cy={y(row)} r={3.5} />
          {seq !== undefined && step >= 28 && (
            <text x={x(column)} y={y(row) - 10}>
              {seq ? `#${seq}` : "start"}
            </text>
          )}
        </g>
      ))}
      {branches.map(({ attempt }, row) => (
        <circle key={row} cx={end} cy={y(row)} r={5} className={cx(row === current ? css.here : !attempt && css.tip)} />
      ))}
    </svg>
  );
}

interface LabelProps {
  branch: Branch;
  source: Session | undefined;
  isCurrent: boolean;
  onClick?: () => void;
}

function Label({ branch, source, isCurrent, onClick }: LabelProps) {
  const { session, attempt, from } = branch;
  if (attempt) {
    const count = attempt.to_seq - attempt.from_seq + 1;
    return (
      <Link href={`/s/${session.id}?at=${attempt.entry_id}`} className={css.attempt} onClick={onClick}>
        <strong className="truncate">{attempt.title || "Part of a run"}</strong>
        <small className="truncate">
          {attempt.by_hand ? "Rewound, with edits by hand" : "Left behind by a rewind"} ·{" "}
          {count === 1 ? "1 entry" : `${count} entries`}
        </small>
      </Link>
    );
  }
  const status = statusOf(session);
  const origin = session.parent_session_id
    ? "Subagent"
    : from && (from.seq ? `Forked at #${from.seq}` : "Forked at the start");
  // A fork that was given no prompt has its source's title, which would not tell them apart.
  const title = (session.title !== source?.title && session.title) || session.name;
  const cost = session.total_cost_usd && formatCost(session.total_cost_usd);
  return (
    <Link href={`/s/${session.id}`} aria-current={isCurrent || undefined} onClick={onClick}>
      <strong className="truncate">{title}</strong>
      <span className={css.state}>
        {session.archived && <Badge>Archived</Badge>}
        {status !== "idle" && <StatusIcon status={status} />}
        <Ago at={session.updated_at} />
      </span>
      <small className="truncate">
        {[origin, title !== session.name && session.name, modelName(session.llm_model), cost]
          .filter(Boolean)
          .join(" · ")}
      </small>
    </Link>
  );
}

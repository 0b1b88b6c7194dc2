import {
  ChevronDown,
  ChevronRight,
  MessageSquare,
  SquareArrowRight,
  SquareDot,
  SquareMinus,
  SquarePlus,
} from "lucide-react";
import { use } from "react";
import { Link } from "wouter";
import { linkToBlame } from "../blame/links.ts";
import { Badge, cx, DiffStat, plural } from "../ui/index.ts";
import css from "./diff.module.css";
import type { ChangedFile } from "./patch.ts";
import { ReviewContext } from "./review.ts";

const icons = { added: SquarePlus, modified: SquareDot, deleted: SquareMinus, renamed: SquareArrowRight };

export function FileIcon({ file: { status } }: { file: Pick<ChangedFile, "status"> }) {
  const Icon = icons[status];
  return <Icon size={14} role="img" aria-label={status} className={css[status]} />;
}

export function CommentCount({ file }: { file: ChangedFile }) {
  const count = use(ReviewContext)?.comments.filter(({ path }) => path === file.path).length;
  if (!count) return null;
  return (
    <span className={css.count} title={plural(count, "comment")}>
      <MessageSquare size={12} />
      {count}
    </span>
  );
}

const modes: Readonly<Record<string, string>> = { "100755": "executable", "120000": "link", "160000": "submodule" };

interface FileHeadProps {
  file: ChangedFile;
  open: boolean;
  onToggle: () => void;
  blameIn: string | undefined;
}

export function FileHead({ file, open, onToggle, blameIn }: FileHeadProps) {
  const { path, oldPath, oldMode, newMode } = file;
  const nameAt = path.lastIndexOf("/") + 1;
  const [was, is] = [modes[oldMode ?? ""], modes[newMode ?? ""]];
  const mode = is ?? (was && newMode ? `no longer ${was}` : was);
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <h3 className={cx(css.head, !open && css.closed)}>
      <button type="button" aria-expanded={open} title={path} onClick={onToggle}>
        <Chevron size={14} />
        <FileIcon file={file} />
        <span className={css.path}>
          <span className="truncate">
            {oldPath && `${oldPath} → `}
            {path.slice(0, nameAt)}
          </span>
          <strong className="truncate">{path.slice(nameAt)}</strong>
        </span>
        {mode && <Badge>{mode}</Badge>}
        <CommentCount file={file} />
        {file.hunks.length > 0 && <DiffStat additions={file.additions} deletions={file.deletions} />}
      </button>
      {blameIn && file.status !== "deleted" && !file.binary && newMode !== "160000" && (
        <Link href={linkToBlame(blameIn, path)} title="See the step that wrote each line">
          Blame
        </Link>
      )}
    </h3>
  );
}

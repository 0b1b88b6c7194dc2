import { CircleAlert, FolderX } from "lucide-react";
import { ApiError } from "offshoot/client";
import { Button, EmptyState, Loading } from "../ui/index.ts";
import { describeError } from "../ui/notice.tsx";

/** Fills its parent while a step's files have not come. If the server has refused, trying again would not help. */
export function Unread({ query: { error, refetch } }: { query: { error: unknown; refetch(): unknown } }) {
  if (!error) return <Loading />;
  const { message, hint } = describeError(error);
  const isRefused = error instanceof ApiError && (error.status === 400 || error.status === 404);
  return (
    <EmptyState
      icon={isRefused ? FolderX : CircleAlert}
      title={message}
      action={!isRefused && <Button onClick={() => refetch()}>Try again</Button>}
    >
      {hint}
    </EmptyState>
  );
}

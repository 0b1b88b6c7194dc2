import { useQuery } from "@tanstack/react-query";
import { client } from "../api/client.ts";
import { BlameView } from "./blame-view.tsx";

/** `/s/ID/blame`: a file as the session has it. */
export function SessionBlame({ sessionId: id }: { sessionId: string }) {
  const listing = useQuery({ queryKey: ["files", id], queryFn: () => client.sessions.files(id) });
  return <BlameView source={id} files={listing.data?.files} blame={(path) => client.sessions.blame(id, { path })} />;
}

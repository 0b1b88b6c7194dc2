import { useQuery } from "@tanstack/react-query";
import { Flag } from "lucide-react";
import { Link } from "wouter";
import { client } from "../api/client.ts";

/** The latest races that a session is an entrant of, or the source of. */
export function RaceLinks({ sessionId }: { sessionId: string }) {
  const { data } = useQuery({
    queryKey: ["races", sessionId],
    queryFn: () => client.races.list({ session_id: sessionId, limit: 3 }),
  });
  return data?.data.map(({ id, name, entrants }) => (
    <Link key={id} href={`/r/${id}`}>
      <Flag size={13} />
      {entrants.some(({ session }) => session.id === sessionId) ? "Its race" : `Race ${name}`}
    </Link>
  ));
}

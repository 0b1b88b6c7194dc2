import { ScanText } from "lucide-react";
import { useRepositories } from "../api/board.ts";
import { client } from "../api/client.ts";
import { EmptyState, PageTitle, Pending, Select, Toolbar, useParam } from "../ui/index.ts";
import { BlameView } from "./blame-view.tsx";

/** `/blame`: a file as it is in one of the user's own checkouts. */
export function BlamePage() {
  const [asked, choose] = useParam("repository");
  const query = useRepositories();
  const repositories = query.data;
  const chosen = repositories?.find(({ id }) => id === asked) ?? repositories?.[0];
  return (
    <>
      <PageTitle>Blame</PageTitle>
      <Toolbar parent={{ href: "/s", label: "Sessions" }} heading={<h1>Blame</h1>} />
      {!repositories ? (
        <Pending query={query} />
      ) : !chosen ? (
        <EmptyState icon={ScanText} title="No repository yet">
          Once a session has worked in one, its lines lead to the steps that wrote them.
        </EmptyState>
      ) : (
        <BlameView source={chosen.id} blame={(path) => client.blame({ workspace: chosen.path, path })}>
          <Select aria-label="Repository" value={chosen.id} onChange={(event) => choose(event.target.value)}>
            {repositories.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </Select>
        </BlameView>
      )}
    </>
  );
}

import type { ReactNode } from "react";
import { setQuery, useRoute } from "../route";
import { Button } from "../ui";

/** Moves through a list by the address's after. It shows nothing if all fits on one page. */
export function Pager({ next }: { next?: string | number }): ReactNode {
  const atFirst = !useRoute().query.has("after");
  if (atFirst && next === undefined) return null;
  return (
    <nav className="row flow-pager" aria-label="Paging">
      <Button refusal={atFirst ? "This is the first page." : undefined} onClick={() => setQuery({ after: undefined })}>
        First page
      </Button>
      <Button refusal={next === undefined ? "This is the last page." : undefined} onClick={() => setQuery({ after: next })}>
        Next page
      </Button>
    </nav>
  );
}

import type { ReactNode } from "react";
import { formatCount } from "../format";
import { links } from "../links";
import { navigate } from "../route";

/** From /api/bus/types. */
export interface Type {
  name: string;
  description?: string;
  retired?: boolean;
  topics: number;
}

const mostTabs = 7;

/** A few types are tabs, and more are a list. */
export function Types({ types, filter, asOf }: { types: readonly Type[]; filter: string; asOf?: string }): ReactNode {
  const current = filter.split("/")[0] ?? "";
  const offered = types.filter(({ name, retired, topics }) => !retired || topics > 0 || name === current);
  if (offered.length > mostTabs) {
    return (
      <select
        className="data-type-list"
        aria-label="Type"
        value={offered.some(({ name }) => name === current) ? current : ""}
        onChange={({ target }) => navigate(links.data({ filter: target.value, asOf }))}
      >
        <option value="" disabled>
          Pick a type
        </option>
        {offered.map(({ name, topics }) => (
          <option key={name} value={name}>
            {name} ({formatCount(topics)})
          </option>
        ))}
      </select>
    );
  }
  return (
    <nav className="data-types" aria-label="Types">
      {offered.map(({ name, description, topics }) => (
        <a
          key={name}
          className="row"
          href={links.data({ filter: name, asOf })}
          title={description}
          aria-current={name === current || undefined}
        >
          <span className="clip">{name}</span> <small>{formatCount(topics)}</small>
        </a>
      ))}
    </nav>
  );
}

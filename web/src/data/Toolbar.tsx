import { Search } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { useShortcut } from "../keys";
import { setQuery } from "../route";
import { Button } from "../ui";
import { useDraft } from "./useDraft";

interface ToolbarProps {
  filter: string;
  where: string;
  search: string;
  /** The user is done searching, and wants the rows. */
  onSearched: () => void;
}

export function Toolbar({ filter, where, search, onSearched }: ToolbarProps): ReactNode {
  const [words, setWords] = useDraft(search, (q) => setQuery({ q }, { replace: true }));
  const searchField = useRef<HTMLInputElement>(null);
  useShortcut("/", () => {
    searchField.current?.focus();
    searchField.current?.select();
  });
  return (
    <div className="data-toolbar">
      <Selection filter={filter} where={where} />
      <label className="data-field data-search">
        <Search />
        <input
          ref={searchField}
          type="search"
          aria-label="Search"
          placeholder="Search the rows"
          maxLength={200}
          spellCheck={false}
          value={words}
          onChange={({ target }) => setWords(target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" && event.key !== "ArrowDown" && (event.key !== "Escape" || words !== "")) return;
            event.preventDefault();
            onSearched();
          }}
        />
        {words === "" && <kbd aria-hidden>/</kbd>}
      </label>
    </div>
  );
}

/** What the server is asked for. It is sent on Enter, since half an expression is an error. */
function Selection(applied: { filter: string; where: string }): ReactNode {
  const [state, setState] = useState({ applied, typed: applied });
  if (state.applied.filter !== applied.filter || state.applied.where !== applied.where) setState({ applied, typed: applied });
  const { typed } = state;
  const field = (name: "filter" | "where", label: string, placeholder: string): ReactNode => (
    <label className={`data-field data-${name}`}>
      {label}
      <input
        className="mono"
        placeholder={placeholder}
        spellCheck={false}
        autoCapitalize="off"
        value={typed[name]}
        onChange={({ target }) => setState({ applied, typed: { ...typed, [name]: target.value } })}
      />
    </label>
  );
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        const next = { filter: typed.filter.trim() || "*", where: typed.where.trim() };
        const sameType = next.filter.split("/")[0] === applied.filter.split("/")[0];
        setState({ applied, typed: next });
        setQuery({ ...next, ...(!sameType && { sort: undefined, topic: undefined }) });
      }}
    >
      {field("filter", "Filter", "Type/source/group/id")}
      {field("where", "Where", "optional, such as payload.price > 100")}
      <Button type="submit" look={typed.filter === applied.filter && typed.where === applied.where ? "plain" : "primary"}>
        Apply
      </Button>
    </form>
  );
}

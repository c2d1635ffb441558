import { type ReactNode, useEffect } from "react";
import "./Page.css";

interface PageProps {
  title: string;
  /** The page above this one. */
  parent?: { title: string; href: string };
  /** Badges and the like, after the title. */
  beside?: ReactNode;
  actions?: ReactNode;
  /** The children fill the page with no padding, and do their own scrolling. */
  fill?: boolean;
  children: ReactNode;
}

export function Page({ title, parent, beside, actions, fill = false, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Ordo`;
  }, [title]);
  return (
    <div className="page">
      <header className="page-head">
        {parent && (
          <>
            <a href={parent.href}>{parent.title}</a>
            <span className="muted" aria-hidden>
              /
            </span>
          </>
        )}
        <h1 className="clip" title={title}>
          {title}
        </h1>
        {beside}
        <div className="row page-actions">{actions}</div>
      </header>
      <div className={fill ? "page-fill" : "page-body"}>{children}</div>
    </div>
  );
}

interface CardProps {
  title: string;
  actions?: ReactNode;
  /** No padding, for a table or a graph. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, flush = false, className = "", children }: CardProps): ReactNode {
  return (
    <section className={`card ${className}`} aria-label={title}>
      <header className="row">
        <h2 className="grow clip">{title}</h2>
        {actions}
      </header>
      <div className={flush ? "card-flush" : "card-body"}>{children}</div>
    </section>
  );
}

/** Names and values, side by side. A pair whose value is undefined is left out. */
export function Facts({ facts }: { facts: readonly (readonly [name: string, value: ReactNode])[] }): ReactNode {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }): ReactNode {
  return (
    <div className="stat" role="group" aria-label={label}>
      <span className="muted">{label}</span>
      <strong>{value}</strong>
      {note && <span className="muted">{note}</span>}
    </div>
  );
}

export function Stats({ children }: { children: ReactNode }): ReactNode {
  return <div className="stats">{children}</div>;
}

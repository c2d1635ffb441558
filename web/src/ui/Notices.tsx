import { OrdoError } from "@ordo-bus/client";
import { CircleAlert, Info, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button, CopyButton } from "./Button";
import "./Notices.css";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad" | "violet";

export function Badge({ tone = "neutral", title, children }: { tone?: Tone; title?: string; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {children}
    </span>
  );
}

export function Notice({ tone = "accent", action, children }: { tone?: Tone; action?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      {tone === "bad" || tone === "warn" ? <CircleAlert /> : <Info />}
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

/** The server's words begin in lower case, and have no full stop. */
export function sentence(words: string): string {
  return `${words.charAt(0).toUpperCase()}${words.slice(1)}${/[.?!]$/.test(words) ? "" : "."}`;
}

/** An error as one line of text. */
export function explain(error: unknown): string {
  if (!(error instanceof OrdoError)) return sentence(error instanceof Error ? error.message : String(error));
  return [error.reason, error.mend].flatMap((words) => (words ? [sentence(words)] : [])).join(" ");
}

/** An error's place, cause and mend. It shows nothing when there is none. */
export function Problem({ error, retry }: { error: unknown; retry?: () => unknown }): ReactNode {
  if (error === null || error === undefined) return null;
  const known = error instanceof OrdoError ? error : undefined;
  const action = retry && (
    <Button small onClick={() => void retry()}>
      Try again
    </Button>
  );
  return (
    <Notice tone="bad" action={action}>
      <p>
        {known?.at && <code className="notice-place">{known.at}</code>}
        {known ? sentence(known.reason) : explain(error)}
      </p>
      {known?.mend && <p className="notice-mend">{sentence(known.mend)}</p>}
    </Notice>
  );
}

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  /** A shell command that would fill the page. It must hold no user's text. */
  command?: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, command, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      {Icon && <Icon />}
      <h2>{title}</h2>
      {children && <div className="muted">{children}</div>}
      {command && (
        <div className="row empty-command">
          <code>{command}</code>
          <CopyButton text={command} label="Copy the command" />
        </div>
      )}
    </div>
  );
}

export function Loading({ children = "Loading…" }: { children?: ReactNode }): ReactNode {
  return (
    <div className="loading muted" role="status">
      <LoaderCircle className="spin moving" />
      {children}
    </div>
  );
}

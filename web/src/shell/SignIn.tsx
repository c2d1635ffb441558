import { type ReactNode, useEffect, useState } from "react";
import { Button, Notice, Problem } from "../ui";

function Sheet({ title, children }: { title: string; children: ReactNode }): ReactNode {
  useEffect(() => {
    document.title = `${title} · Ordo`;
  }, [title]);
  return (
    <main className="sheet stack">
      <img src="icon.svg" alt="" width={36} height={36} />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

interface SignInProps {
  refusal?: Error;
  onKey: (secret: string, onDevice: boolean) => void;
  /** A server that has been replaced by one without keys refuses the old key, and needs none. */
  onNoKey: () => void;
}

export function SignIn({ refusal, onKey, onNoKey }: SignInProps): ReactNode {
  const [secret, setSecret] = useState("");
  const [onDevice, setOnDevice] = useState(false);
  const garbled = /[^\w.~-]/.test(secret);
  const exposed = !isSecureContext;
  return (
    <Sheet title="Sign in">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (secret === "") onNoKey();
          else if (!garbled) onKey(secret, onDevice);
        }}
      >
        <p className="muted">This server asks for a key. You will be able to see and do what the key allows.</p>
        <Problem error={garbled ? new Error("A key has only letters, digits, hyphens and underscores. Paste it again") : refusal} />
        {exposed && <Notice tone="warn">This page did not come over TLS, so the key will cross the network in the clear.</Notice>}
        <label className="field">
          Key
          <input
            className="mono"
            type="password"
            autoComplete="current-password"
            placeholder="ordo_…"
            autoFocus
            aria-invalid={garbled}
            value={secret}
            onChange={(event) => setSecret(event.target.value.trim())}
          />
        </label>
        <label className="row">
          <input type="checkbox" checked={onDevice} onChange={(event) => setOnDevice(event.target.checked)} />
          Stay signed in on this device
        </label>
        <Button look="primary" type="submit">
          Sign in
        </Button>
        <p className="muted">
          An administrator makes one with
          <br />
          <code>ordo keys create NAME --role viewer</code>
        </p>
      </form>
    </Sheet>
  );
}

/** Stands in for the console until the server says who the reader is. */
export function Doorway({ error, onSignOut }: { error: Error | null; onSignOut?: () => void }): ReactNode {
  const [lastError, setLastError] = useState(error);
  if (error && error !== lastError) setLastError(error);
  return (
    <Sheet title="The console cannot open">
      <Problem error={lastError} />
      <p className="muted">It tries again every two seconds.</p>
      {onSignOut && <Button onClick={onSignOut}>Use another key</Button>}
    </Sheet>
  );
}

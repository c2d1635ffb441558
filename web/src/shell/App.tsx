import { Client, OrdoError } from "@ordo-bus/client";
import { MutationCache, QueryCache, QueryClient, QueryClientProvider, useQuery } from "@tanstack/react-query";
import { type ReactNode, useCallback, useMemo, useState } from "react";
import { type Key, SessionContext } from "../session";
import { recall, remember } from "../stored";
import { Loading } from "../ui";
import { Toasts } from "../ui/Toasts";
import { Shell } from "./Shell";
import { Doorway, SignIn } from "./SignIn";
import "./Shell.css";

interface Credentials {
  secret?: string;
  /** Why the last key, or going without one, was refused. */
  refusal?: OrdoError;
}

function storeSecret(secret?: string, onDevice = false): void {
  remember("sessionStorage", "key", onDevice ? undefined : secret);
  remember("localStorage", "key", onDevice ? secret : undefined);
}

export function App(): ReactNode {
  const [credentials, setCredentials] = useState<Credentials>(() => ({
    secret: recall("sessionStorage", "key") ?? recall("localStorage", "key"),
  }));
  const { secret, refusal } = credentials;
  const leave = useCallback(
    (refusal?: OrdoError) => {
      if (secret !== undefined) storeSecret();
      setCredentials({ secret, refusal });
    },
    [secret],
  );
  const signOut = useCallback(() => {
    storeSecret();
    setCredentials({});
  }, []);
  const signIn = (secret: string, onDevice: boolean): void => {
    storeSecret(secret, onDevice);
    setCredentials({ secret });
  };
  return (
    <>
      {refusal ? (
        <SignIn refusal={secret === undefined ? undefined : refusal} onKey={signIn} onNoKey={signOut} />
      ) : (
        <Connection key={secret} secret={secret} onRefused={leave} onSignOut={signOut} />
      )}
      <Toasts />
    </>
  );
}

interface ConnectionProps {
  secret?: string;
  onRefused: (refusal: OrdoError) => void;
  onSignOut: () => void;
}

/** Each key has a client and a cache of its own, so that nothing read with one is shown under another. */
function Connection({ secret, onRefused, onSignOut }: ConnectionProps): ReactNode {
  const [{ client, queries }] = useState(() => {
    const onError = (error: Error): void => {
      if (error instanceof OrdoError && error.status === 401) onRefused(error);
    };
    return {
      // A key fixes the application's name.
      client: new Client({ servers: [new URL(".", location.href).href], key: secret, application: secret ? undefined : "console" }),
      queries: new QueryClient({
        queryCache: new QueryCache({ onError }),
        mutationCache: new MutationCache({ onError }),
        // The server may be on this machine, so the browser's idea of being offline does not count.
        defaultOptions: { queries: { retry: false, networkMode: "always", gcTime: 30_000 }, mutations: { networkMode: "always" } },
      }),
    };
  });
  const whoami = useQuery(
    {
      queryKey: ["whoami"],
      queryFn: ({ signal }) => client.request<Key>("GET", "/api/bus/whoami", { signal, timeoutMs: 0 }),
      refetchInterval: ({ state }) => (state.data ? false : 2000),
      staleTime: "static",
    },
    queries,
  );
  const session = useMemo(
    () => whoami.data && { client, key: whoami.data, signOut: secret === undefined ? undefined : onSignOut },
    [client, whoami.data, secret, onSignOut],
  );
  if (!session)
    return whoami.errorUpdateCount > 0 ? <Doorway error={whoami.error} onSignOut={secret ? onSignOut : undefined} /> : <Loading />;
  return (
    <QueryClientProvider client={queries}>
      <SessionContext value={session}>
        <Shell />
      </SessionContext>
    </QueryClientProvider>
  );
}

import type { Client } from "@ordo-bus/client";
import { createContext, useContext } from "react";

const roles = ["VIEWER", "OPERATOR", "ADMIN"] as const;
export type Role = (typeof roles)[number];

/** The answer of /api/bus/whoami. A key with no filters reaches every topic. */
export interface Key {
  name: string;
  role: Role;
  application?: string;
  publish?: string[];
  subscribe?: string[];
  edit?: string[];
}

export interface Session {
  client: Client;
  key: Key;
  /** Undefined on a server that asks for no key. */
  signOut?: () => void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("This part of the console is shown only after signing in.");
  return session;
}

export function useClient(): Client {
  return useSession().client;
}

export function useCan(role: Role): boolean {
  return roles.indexOf(useSession().key.role) >= roles.indexOf(role);
}

import { createContext, use } from "react";
import type { Reveal, Role } from "../api/graphql";

/** Who is signed in, and the outline of the store that every page starts from. */
export interface Session {
  name: string;
  role: Role;
  /** What a scope may see beside the plain transactions. Null for someone who sees the whole store. */
  revealed: readonly Reveal[] | null;
  /** When the first and the last transaction occurred. Null for an empty store. */
  extent: { oldest: number; newest: number } | null;
  /** Retention has dropped the transactions before this. Null if it has dropped none. */
  keptFrom: string | null;
  /** The most used first. */
  currencies: string[];
  /** The currency of billing amounts. Null if the store has no rates and has been sent none. */
  billedIn: string | null;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  return use(SessionContext) as Session;
}

// The server enforces these. They are here so that nobody is offered what would be refused.
const ROLES = {
  analyse: ["ANONYMOUS", "VIEWER", "REVIEWER", "ANALYST", "ADMIN"],
  read: ["VIEWER", "REVIEWER", "ANALYST", "ADMIN"],
  review: ["REVIEWER", "ANALYST", "ADMIN"],
  edit: ["ANALYST", "ADMIN"],
  administer: ["ADMIN"],
} satisfies Record<string, Role[]>;

export type Permission = keyof typeof ROLES;

export function may(role: Role, permission: Permission): boolean {
  return (ROLES[permission] as Role[]).includes(role);
}

export function useMay(permission: Permission): boolean {
  return may(useSession().role, permission);
}

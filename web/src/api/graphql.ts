import { initGraphQLTada } from "gql.tada";
import type { introspection } from "./schema";

/** Gives a document its result and variable types, from schema.graphql (`npm run types`). */
export const graphql = initGraphQLTada<{
  introspection: introspection;
  disableMasking: true;
  scalars: { ID: string; DateTime: string; Decimal: string; Count: number; Duration: string; JSON: unknown };
}>();

export type { ResultOf, TadaDocumentNode as Document, VariablesOf } from "gql.tada";

export type Filter = ReturnType<typeof graphql.scalar<"TransactionFilter">>;
export type Dimension = ReturnType<typeof graphql.scalar<"Dimension">>;
export type Grain = ReturnType<typeof graphql.scalar<"Grain">>;
export type Label = ReturnType<typeof graphql.scalar<"Label">>;
export type Outcome = ReturnType<typeof graphql.scalar<"Outcome">>;
export type Reveal = ReturnType<typeof graphql.scalar<"Reveal">>;
export type Role = ReturnType<typeof graphql.scalar<"Role">>;
export type RuleMode = ReturnType<typeof graphql.scalar<"RuleMode">>;

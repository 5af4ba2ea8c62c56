import { useState } from "react";
import type { Outcome, RuleMode } from "../../api/graphql";
import { holdsCardNumber } from "../../cards";
import { adjustParams, useParams } from "../../url";
import type { SavedRule } from "./saving";

export interface Draft {
  name: string;
  condition: string;
  action: Outcome;
  mode: RuleMode;
  /** Text while it is being typed. */
  priority: number | string;
  description: string | null;
  responseCode: string | null;
  silent: boolean;
  /** The saved version that the editing began from. It is 0 for a new rule, and where that is not known. */
  version: number;
}

const BLANK: Draft = {
  name: "",
  condition: "",
  action: "REVIEW",
  mode: "SHADOW",
  priority: 0,
  description: null,
  responseCode: null,
  silent: false,
  version: 0,
};
const UNSHARED = { condition: null, version: null, backtest: null };
const SETTINGS = [
  "condition",
  "action",
  "mode",
  "priority",
  "description",
  "responseCode",
  "silent",
] as const;

/** An edit of a rule, which always knows the version that it began from, even after a reload. */
export function useDraft(rule: SavedRule | null) {
  const params = useParams();
  const linked = params.get("condition");
  // Only what the user has changed is held here, so that a newer version shows through the rest.
  const [changes, setChanges] = useState<Partial<Draft>>(
    linked ? { condition: linked, version: Number(params.get("version")) || 0 } : {},
  );
  const saved = { ...BLANK, ...rule };
  const edited = SETTINGS.some(
    (name) => String(changes[name] ?? saved[name] ?? "") !== String(saved[name] ?? ""),
  );
  const draft = { ...saved, ...changes, ...(!edited && { version: saved.version }) };

  function rebase(version: number) {
    setChanges((past) => ({ ...past, version }));
    if (linked) adjustParams({ version: String(version) });
  }

  return {
    draft,
    edited,
    /** A colleague has saved a version since the editing began. */
    overtaken: draft.version !== saved.version,
    edit: (more: Partial<Draft>) => setChanges((past) => ({ ...past, version: draft.version, ...more })),
    rebase,

    discard() {
      setChanges({});
      adjustParams(UNSHARED);
    },

    /** What was typed while the save was on its way stays, as an edit of the new version. */
    followSave({ version }: SavedRule) {
      setChanges((typed) => (typed === changes ? {} : { ...typed, version }));
      adjustParams(UNSHARED);
    },

    /** The user's own change of mode is no colleague's edit, so the draft carries on from it. */
    followMode(switched: SavedRule) {
      setChanges(({ mode: _, ...rest }) => rest);
      if (draft.version === switched.version - 1) rebase(switched.version);
    },

    /** Puts an edited condition in the address, to share or reload. A saved one needs only the rule's name. */
    share() {
      const own = draft.condition !== saved.condition;
      const fits = own && !holdsCardNumber(draft.condition);
      adjustParams({
        condition: fits ? draft.condition : null,
        version: fits && rule ? String(draft.version) : null,
        backtest: own ? null : "saved",
      });
    },
  };
}

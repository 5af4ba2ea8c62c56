import { useAnswer } from "../../api/queries";
import { words } from "../../format";
import { Badge } from "../../ui/Badge";
import { ActiveModelQuery } from "../risk/activation";
import type { SavedRule } from "./saving";

const TEXTS_AND_COMMENTS = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*/g;

function readsScore(condition: string): boolean {
  return /(?<![\w.])score\b/.test(condition.replace(TEXTS_AND_COMMENTS, ""));
}

/** A rule's mode, and a warning if the score that it tests is not being computed. */
export function RuleBadge({ rule: { condition, mode, deleted } }: { rule: SavedRule }) {
  const needsModel = mode !== "OFF" && readsScore(condition);
  const { data } = useAnswer(ActiveModelQuery, {}, { enabled: needsModel, every: 10_000 });
  if (needsModel && data?.activeModel === null) {
    return <span className="badge warn">{words(mode)}, but no model is scoring</span>;
  }
  return <Badge value={deleted ? "DELETED" : mode} />;
}

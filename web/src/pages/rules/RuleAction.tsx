import { Badge } from "../../ui/Badge";
import type { SavedRule } from "./saving";

/** What a rule does when it decides: its outcome, its response code, and whether it raises no alert. */
export function RuleAction({ rule }: { rule: Pick<SavedRule, "action" | "responseCode" | "silent"> }) {
  const details = [rule.responseCode && `code ${rule.responseCode}`, rule.silent && "no alert"].filter(
    Boolean,
  );
  return (
    <span>
      <Badge value={rule.action} />{" "}
      {details.length > 0 && <span className="muted">{details.join(", ")}</span>}
    </span>
  );
}

import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { refresh } from "../api/queries";
import { showError } from "../messages";
import { useMay } from "../session/session";
import { Time } from "../time/Time";
import { Dialog } from "../ui/Dialog";
import { type Match, matchesOf, type Options } from "./matches";

function Choice({ matches, onClose }: { matches: Match[]; onClose(): void }) {
  return (
    <Dialog title="Which do you mean?" onClose={onClose}>
      <ul className="options">
        {matches.map(({ kind, name, href, at }) => (
          <li key={href}>
            <Link href={href} className="row" onClick={onClose}>
              <span className="grow">
                {name}
                {at && (
                  <small className="muted">
                    {kind === "Card" && "last used "}
                    <Time at={at} style="minute" />
                  </small>
                )}
              </span>
              <span className="badge plain">{kind}</span>
            </Link>
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

/** What every search box does: opens the one thing that a text names, or offers a choice of several. */
export function useFind(options: Omit<Options, "anonymous">) {
  const anonymous = !useMay("read");
  const [matches, setMatches] = useState<Match[]>();

  async function find(text: string): Promise<void> {
    try {
      const found = await matchesOf(text, { ...options, anonymous });
      const [{ href }] = found as [Match];
      if (found.length > 1) setMatches(found);
      // The same search again is a wish for what has arrived since.
      else if (href === location.pathname + location.search) refresh();
      else navigate(href);
    } catch (error) {
      showError(error);
    }
  }

  return { find, choice: matches && <Choice matches={matches} onClose={() => setMatches(undefined)} /> };
}

import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { refresh } from "../api/queries";
import { showError, whileBusy } from "../messages";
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

let turns = 0;

/** What every search box does: opens the one thing that a text names, or offers a choice of several. */
export function useFind(options: Omit<Options, "anonymous">) {
  const anonymous = !useMay("read");
  const [matches, setMatches] = useState<Match[]>();

  async function find(box: HTMLInputElement): Promise<void> {
    const [typed, path, turn] = [box.value, location.pathname, ++turns];
    // A slow reply must not undo a later search, nor pull the user from the page that they have gone to.
    const wanted = () => turn === turns && path === location.pathname;
    try {
      const found = await whileBusy("Looking…", matchesOf(typed.trim(), { ...options, anonymous }));
      if (!wanted()) return;
      const [{ href }] = found as [Match];
      if (found.length > 1) setMatches(found);
      // The same search again is a wish for what has arrived since.
      else if (href === location.pathname + location.search) refresh();
      else navigate(href);
    } catch (error) {
      if (wanted()) showError(error);
    } finally {
      if (turn === turns && box.value === typed) box.form?.reset();
    }
  }

  return { find, choice: matches && <Choice matches={matches} onClose={() => setMatches(undefined)} /> };
}

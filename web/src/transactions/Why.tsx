import { Link } from "wouter";
import { graphql, type ResultOf } from "../api/graphql";
import { count, json } from "../format";
import { useMay } from "../session/session";
import { Badge } from "../ui/Badge";
import { Bar } from "../ui/Figures";
import { href } from "../url";

export const Explanation = graphql(`
  fragment Explanation on Decision {
    score
    responseCode
    hits { values exempt rule { name version description condition action mode } }
    reasons { text weight }
  }
`);

/** The rules that hit, with the values that they saw, and what raised the model's score. */
export function Why({
  decision: { hits, score, responseCode, reasons },
}: {
  decision: ResultOf<typeof Explanation>;
}) {
  const links = useMay("read");
  const strongest = Math.max(...reasons.map(({ weight }) => weight));
  return (
    <div className="columns padded why">
      <ul className="stack">
        {!hits.length && <li className="muted">No rule hit this transaction.</li>}
        {hits.map(({ rule, values, exempt }) => (
          <li key={rule.name} className="stack">
            <h3 className="row">
              {links ? <Link href={href("/rules/edit", { id: rule.name })}>{rule.name}</Link> : rule.name}
              <span className="muted grow">v{rule.version}</span>
              <Badge value={exempt ? "EXEMPT" : rule.mode === "LIVE" ? rule.action : rule.mode} />
            </h3>
            {rule.description && <p>{rule.description}</p>}
            <pre>{rule.condition}</pre>
            {Object.entries(values ?? {}).map(([window, value]) => (
              <p key={window} className="row seen">
                <code className="muted grow">{window}</code>
                <strong>{json(value)}</strong>
              </p>
            ))}
          </li>
        ))}
        {responseCode && (
          <li className="row seen">
            <span className="muted grow">Response code</span>
            <strong>{responseCode}</strong>
          </li>
        )}
      </ul>
      {score !== null && (
        <div className="stack">
          <h3 className="row">
            <span className="grow">The model's score</span>
            <span>
              {count(score)} <span className="muted">of 100</span>
            </span>
          </h3>
          {reasons.map(({ text, weight }) => (
            <p key={text} className="row">
              <span className="grow">{text}</span>
              <Bar share={weight / strongest} tone="bad" />
            </p>
          ))}
        </div>
      )}
    </div>
  );
}

import { CreditCardIcon, UserIcon } from "@heroicons/react/16/solid";
import { type CSSProperties, type KeyboardEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import { EntityLink } from "../activity/links";
import { count, plural } from "../format";
import { layOut, type Node } from "./layout";
import { keepNamesApart } from "./names";
import { entityOf, type Member, VIAS } from "./ring";
import { ICONS, useValueText, Value } from "./Value";

/** With more nodes than this, only the chosen one has its name beside it. */
const MOST_NAMED = 24;
const STEPS: Record<string, number> = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

function about({ member, value }: Node): string {
  if (value) return `used by ${plural(value.holderCount, "card")}`;
  const where = member.hops ? `${plural(member.hops, "hop")} away` : "the start";
  return `${where}, ${member.fraudCount ? `${count(member.fraudCount)} known to be fraud` : "no known fraud"}`;
}

function classOf({ member }: Node): string {
  if (!member) return "node plain";
  return `node holder ${member.fraudCount ? "bad" : "accent"} ${member.hops ? "" : "start"}`;
}

/** Cards, and the values that join them. It is one stop for Tab, and the arrows go from node to node. */
export function Drawing({ members }: { members: Member[] }) {
  const nodes = useMemo(() => layOut(members), [members]);
  const drawing = useRef<HTMLFieldSetElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: other nodes have other names, in other places
  useLayoutEffect(() => keepNamesApart(drawing.current as HTMLElement), [nodes]);
  const [chosenKey, choose] = useState<string>();
  const chosen = nodes.find(({ key }) => key === chosenKey);
  const valueText = useValueText();
  const name = ({ member, value }: Node) => (value ? valueText(value) : entityOf(member).name);
  const isFar = (node: Node) => chosen !== undefined && node !== chosen && !chosen.neighbours.has(node);

  function onKeyDown(event: KeyboardEvent<HTMLButtonElement>, place: number) {
    if (event.key === "Escape") choose(undefined);
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const buttons = event.currentTarget.parentElement?.querySelectorAll("button");
    buttons?.[(place + step + nodes.length) % nodes.length]?.focus();
  }

  return (
    <figure className="ring">
      <fieldset
        ref={drawing}
        className={nodes.length > MOST_NAMED ? "crowded" : ""}
        style={{ "--nodes": Math.sqrt(nodes.length) } as CSSProperties}
        aria-label="Drawing of the links"
      >
        <svg aria-hidden="true">
          {nodes
            .filter(({ member }) => member)
            .flatMap((from) =>
              [...from.neighbours].map((to) => (
                <line
                  key={`${from.key} ${to.key}`}
                  className={chosen && (from === chosen || to === chosen ? "near" : "far")}
                  x1={`${from.x}%`}
                  y1={`${from.y}%`}
                  x2={`${to.x}%`}
                  y2={`${to.y}%`}
                />
              )),
            )}
        </svg>
        {nodes.map((node, place) => {
          const Icon = node.value ? ICONS[node.value.via] : node.member.card ? CreditCardIcon : UserIcon;
          return (
            <button
              key={node.key}
              type="button"
              className={`${classOf(node)} ${isFar(node) ? "far" : ""}`}
              style={{ left: `${node.x}%`, top: `${node.y}%` }}
              tabIndex={node === (chosen ?? nodes[0]) ? 0 : -1}
              aria-label={`${node.value ? `${VIAS[node.value.via]} ` : ""}${name(node)}: ${about(node)}`}
              aria-current={node === chosen || undefined}
              onFocus={() => choose(node.key)}
              onClick={() => choose(node.key)}
              onKeyDown={(event) => onKeyDown(event, place)}
            >
              <Icon />
              {!!node.member?.fraudCount && <b>{count(node.member.fraudCount)}</b>}
              <span className="clip">{name(node)}</span>
            </button>
          );
        })}
      </fieldset>
      <figcaption>
        {chosen ? (
          <>
            {chosen.value ? <Value shared={chosen.value} /> : <EntityLink {...entityOf(chosen.member)} />}:{" "}
            {about(chosen)}.{" "}
            <button type="button" className="button small" onClick={() => choose(undefined)}>
              Show all
            </button>
          </>
        ) : (
          <span className="muted">
            A red card has known fraud, and shows how much. Choose a card or a value to see what it joins.
          </span>
        )}
      </figcaption>
    </figure>
  );
}

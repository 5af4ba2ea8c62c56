/** Where each member and each shared value of a ring is drawn. The same ring always gets the same picture. */
import {
  forceCollide,
  forceLink,
  forceManyBody,
  forceSimulation,
  forceX,
  forceY,
  type SimulationNodeDatum,
} from "d3-force";
import { keyOf, type Member, type Shared, valueKey } from "./ring";

type Subject = { member: Member; value?: undefined } | { value: Shared; member?: undefined };

/** `x` and `y` go from 0 to 100. */
export type Node = Subject & { key: string; x: number; y: number; neighbours: Set<Node> };

const TICKS = 300;

/** In order of distance from the start, each value just after the first member that has it. */
export function layOut(members: Member[]): Node[] {
  const nodes = new Map<string, Node>();
  function node(key: string, subject: Subject): Node {
    const found = nodes.get(key) ?? { ...subject, key, x: 0, y: 0, neighbours: new Set<Node>() };
    nodes.set(key, found);
    return found;
  }
  const links = members.flatMap((member) => {
    const source = node(keyOf(member), { member });
    return member.shared.map((value) => {
      const target = node(valueKey(value), { value });
      source.neighbours.add(target);
      target.neighbours.add(source);
      return { source: source.key, target: target.key };
    });
  });

  const bodies: (SimulationNodeDatum & { node: Node })[] = [...nodes.values()].map((node) => ({ node }));
  const springs = forceLink<(typeof bodies)[number], (typeof links)[number]>(links);
  forceSimulation(bodies)
    .force("springs", springs.id(({ node }) => node.key).distance(40))
    .force("repulsion", forceManyBody().strength(-160))
    .force("room", forceCollide(22))
    .force("x", forceX().strength(0.04))
    .force("y", forceY().strength(0.04))
    .stop()
    .tick(TICKS);

  for (const axis of ["x", "y"] as const) {
    const places = bodies.map((body) => body[axis] ?? 0);
    const [least, most] = [Math.min(...places), Math.max(...places)];
    for (const body of bodies) body.node[axis] = (100 * ((body[axis] ?? 0) - least)) / (most - least || 1);
  }
  return [...nodes.values()];
}

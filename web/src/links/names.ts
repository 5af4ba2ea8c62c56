/** Keeps a drawing's names off each other. They are measured, since a narrow drawing shrinks and its text does not. */

type Box = Pick<DOMRect, "left" | "right" | "top" | "bottom">;

const overlap = (a: Box, b: Box) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** Where Links.css puts a node's name, on each side that it can go. */
function placesOf(node: Element): [side: string, box: Box][] {
  const { left, right, top, bottom } = node.getBoundingClientRect();
  const { width, height } = (node.querySelector("span") as Element).getBoundingClientRect();
  const across = { left: (left + right - width) / 2, right: (left + right + width) / 2 };
  return [
    ["below", { ...across, top: bottom, bottom: bottom + height }],
    ["above", { ...across, top: top - height, bottom: top }],
  ];
}

/** Those nearest the start choose first. A name with no room shows only when its node is chosen or pointed at. */
function placeNames(drawing: HTMLElement): void {
  const taken: Box[] = [...drawing.querySelectorAll(".node, .node b")].map((each) =>
    each.getBoundingClientRect(),
  );
  const nodes = [...drawing.querySelectorAll<HTMLElement>(".node")].map((node) => ({
    node,
    places: placesOf(node),
  }));
  for (const { node, places } of nodes) {
    const [side, box] = places.find(([, box]) => !taken.some((other) => overlap(box, other))) ?? ["none"];
    node.dataset.nameSide = side;
    if (box) taken.push(box);
  }
}

/** Places the names again whenever a size changes, until the returned function is called. */
export function keepNamesApart(drawing: HTMLElement): () => void {
  const observer = new ResizeObserver(() => placeNames(drawing));
  for (const each of [drawing, ...drawing.querySelectorAll(".node span")]) observer.observe(each);
  return () => observer.disconnect();
}

import { AxeBuilder } from "@axe-core/playwright";
import { createKey, expect, PHONE, record, region, saveLiveRule, sent, test } from "./fixtures";

test.use({ store: "links" });

const CARRIER = "198.51.100.77";

test.beforeAll(async ({ server }) => {
  await saveLiveRule(server, "ring", 'merchant == "Fence"');
  const fenced = (card: string, fields: object) => sent({ card, merchant: "Fence", ...fields });
  await record(
    server,
    ...Array.from({ length: 60 }, (_, n) => sent({ card: `commuter-${n}`, ip: CARRIER })),
    fenced("ring-a", { account: "ringleader", device: "<b>phone</b>", ip: CARRIER }),
    fenced("ring-b", { device: "<b>phone</b>", email: "drop@example.com" }),
    fenced("ring-c", { email: "Drop@Example.com", ip: "203.0.113.5" }),
    fenced("ring-d", { ip: "203.0.113.5" }),
    sent({ card: "ring-c", label: "FRAUD" }),
  );
});

test("a card's ring is drawn on a phone, and can be walked by keyboard", async ({ page, open }) => {
  await page.setViewportSize(PHONE);
  await open("/card?id=ring-a");
  const links = region(page, "Links");
  await expect(links).toContainText("2 linked, 1 with known fraud");
  await expect(links).toContainText(`${CARRIER} (61 cards)`);
  await expect(links.getByRole("row", { name: /ring-b/ })).toContainText("<b>phone</b>");

  await links.getByRole("button", { name: "3 hops" }).click();
  const nodes = links.getByRole("group", { name: "Drawing of the links" }).getByRole("button");
  await expect(nodes).toHaveCount(7);
  for (const node of await nodes.all()) await node.click({ trial: true }); // None covers another.
  await page.mouse.move(0, 0);
  const covered = await links.locator(".node span:visible").evaluateAll((names) => {
    const boxes = names.map((name) => name.getBoundingClientRect());
    return boxes.filter((a) =>
      boxes.some(
        (b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom,
      ),
    );
  });
  expect(covered).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);
  expect((await new AxeBuilder({ page }).include(".links").setLegacyMode().analyze()).violations).toEqual([]);

  await links.getByRole("link", { name: CARRIER }).focus();
  for (const key of ["Tab", ...Array(4).fill("ArrowRight")]) await page.keyboard.press(key);
  await expect(links.locator("figcaption")).toContainText("ring-c: 2 hops away, 1 known to be fraud");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("heading", { name: "ring-c" })).toBeVisible();
  await expect(links).toContainText("3 linked, 0 with known fraud");
  await links.getByRole("button", { name: "Email", exact: true }).click();
  await expect(links).toContainText("1 linked");
});

test("a case takes in its ring, lets one member go, and is closed whole", async ({ page, open, server }) => {
  type Found = { cases: { nodes: [{ id: string }] } };
  const { cases } = await server.ask<Found>('{ cases(where: {account: "ringleader"}) { nodes { id } } }');
  const path = `/cases?id=${cases.nodes[0].id}&hops=3`;
  await open(path);
  await page.getByRole("checkbox", { name: "Add ring-d" }).uncheck();
  await region(page, "Links").getByRole("heading").click();
  await page.keyboard.press("i");
  await page.getByRole("dialog").getByLabel("Note").fill("One phone");
  await page.keyboard.press("Enter");
  await expect(region(page, "Alerts")).toContainText("3 open");
  await expect(region(page, "Timeline")).toContainText("One phone");
  await expect(region(page, "Queue")).toContainText("A ring of 3");

  await page.getByRole("button", { name: "Remove ring-c" }).click();
  await expect(region(page, "Alerts")).toContainText("2 open");
  await page.getByRole("button", { name: /^Fraud/ }).click();
  const left =
    '{ alerts(state: OPEN, where: {merchant: ["Fence"]}) { nodes { transaction { card { id } } } } }';
  await expect
    .poll(() => server.ask(left))
    .toEqual({ alerts: { nodes: ["ring-d", "ring-c"].map((id) => ({ transaction: { card: { id } } })) } });

  await page.goto("about:blank");
  await open(path, (await createKey(server, "ANONYMOUS")).secret);
  await expect(region(page, "Links")).toContainText("3 linked, 2 with known fraud");
  await expect(page.getByRole("main")).not.toContainText(/ring-[a-d]|phone|example|203\.0|198\.51/);
});

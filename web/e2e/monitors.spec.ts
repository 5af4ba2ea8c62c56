import { AxeBuilder } from "@axe-core/playwright";
import { confirm, errorMessage, expect, record, region, sent, slowDown, test } from "./fixtures";

const SAVE = `mutation($name: String!, $monitor: MonitorInput!) {
  saveMonitor(name: $name, monitor: $monitor) { errors { message } }
}`;

const minutesAgo = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();

test("a monitor is tried, saved, explained and paused, and a colleague sees its incident live", async ({
  page,
  open,
  server,
  colleague,
}) => {
  const payments = (count: number, merchant: string, status: string) =>
    Array.from({ length: count }, () =>
      sent({
        type: "watched",
        card: "tok-watched",
        bin: "499001",
        merchant,
        status,
        occurredAt: minutesAgo(20),
      }),
    );
  await record(server, ...payments(6, "<b>Broken</b>", "DECLINED"), ...payments(4, "Sound", "APPROVED"));
  await colleague.open("/monitors");
  await expect(colleague.page.getByText("No incidents.")).toBeVisible();

  await open("/monitors/edit?type=watched");
  await page.getByLabel("Measure").selectOption("Approval rate");
  await page.getByLabel("For each").selectOption("BIN");
  await page.getByLabel("Fires when").selectOption("below");
  await page.getByLabel("Limit, in %").fill("57");
  await page.getByRole("button", { name: "Backtest" }).click();
  await expect(region(page, "Backtest").getByRole("row").nth(1)).toContainText("BIN 499001Open40.0%");
  await expect(page.getByRole("img", { name: "Approval rate over 1h" })).toBeVisible();

  await page.getByLabel("Name").fill("issuers");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("heading", { name: "issuers" })).toBeVisible();
  expect(await server.ask("{ monitors { definition { where range { lt } } } }")).toEqual({
    monitors: [{ definition: { where: { type: ["watched"] }, range: { lt: 0.57 } } }],
  });

  const row = region(colleague.page, "Incidents").getByRole("row", { name: /BIN 499001/ });
  await expect(row).toContainText("Open");
  await row.getByRole("link").click();
  const causes = region(colleague.page, "The change by merchant");
  await expect(causes.getByRole("row").nth(1)).toContainText("<b>Broken</b>");
  const { violations } = await new AxeBuilder({ page: colleague.page }).setLegacyMode().analyze();
  expect(violations.filter(({ impact }) => impact === "serious" || impact === "critical")).toEqual([]);
  await colleague.page.goBack();

  await confirm(page, "Pause");
  await expect(row).toContainText("Monitor changed");
  await expect(page.getByRole("button", { name: "Resume" })).toBeVisible();
  await confirm(page, "Delete");
  await expect(region(page, "All monitors")).toContainText("There are no monitors yet");
});

test("a starter is saved, and an edit doesn't silently replace a colleague's", async ({
  page,
  open,
  server,
}) => {
  await open("/monitors/edit");
  await page.getByRole("button", { name: /Far more cards of one BIN/ }).click();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("heading", { name: "bin-attack" })).toBeVisible();
  await expect(page.getByText(/needs two weeks/)).toBeVisible();

  await page.getByLabel("Over the last").fill("30m");
  const theirs = { measure: "COUNT", over: "5m", range: { gt: 9999 } };
  await server.ask(SAVE, { name: "bin-attack", monitor: theirs });
  await page.getByRole("button", { name: "Save" }).click();
  await expect(errorMessage(page)).toContainText("has changed this monitor");
  await expect(page.getByText("Transactions over 5m: above 9,999")).toBeVisible();
  await page.getByRole("button", { name: "Keep mine" }).click();
  const release = await slowDown(page, "SaveMonitor");
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByLabel("Over the last").fill("45m");
  release();
  await expect(page.getByRole("button", { name: "Save" })).toBeEnabled();
  await expect(page.getByLabel("Over the last")).toHaveValue("45m");
  await expect
    .poll(() => server.ask("{ monitors { definition { over where } } }"))
    .toEqual({ monitors: [{ definition: { over: "30m", where: { status: ["DECLINED"] } } }] });
  await confirm(page, "Delete");
});

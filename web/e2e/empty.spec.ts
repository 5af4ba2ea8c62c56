import { execSync } from "node:child_process";
import { expect, test } from "./fixtures";

test.use({ store: "empty" });

test("an empty store says how to send a transaction, and fills when one arrives", async ({
  page,
  open,
  server,
}) => {
  await open("/");
  const command = await page.getByRole("region", { name: "Send one" }).locator("pre").innerText();
  execSync(command, { env: { PATH: process.env.PATH, KEY: server.key }, stdio: "ignore" });
  await expect(page.getByRole("region", { name: "Totals" })).toContainText("$12.50");
});

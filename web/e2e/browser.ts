import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));

/** $CHROMIUM, or `chromium` on the PATH, or else the one that `npx playwright install chromium` fetches. */
export const launchOptions = { executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) };

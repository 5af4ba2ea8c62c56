import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** The OpenID Connect provider that the Python tests use too. */
export class Provider {
  url = "";
  private process?: ChildProcess;

  async start(): Promise<void> {
    const cwd = join(import.meta.dirname, "../../tests/server/npm");
    const child = spawn(process.execPath, ["provider.js"], { cwd, stdio: ["ignore", "pipe", "ignore"] });
    this.process = child;
    for await (const line of createInterface(child.stdout)) {
      if (line.startsWith("http")) this.url = line;
      if (this.url) return void child.stdout.resume();
    }
    throw new Error("The provider didn't start. Run `npm ci` in tests/server/npm.");
  }

  async set(options: object): Promise<void> {
    await fetch(`${this.url}/control`, { method: "POST", body: JSON.stringify(options) });
  }

  stop(): void {
    this.process?.kill();
  }
}

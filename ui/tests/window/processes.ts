// The processes and ports of a test. Linux only.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { until } from "./until";

interface Process {
  name: string;
  /** Those of /proc/PID/stat from the state on. */
  fields: number[];
}

/** The members of a process group that have not ended. */
export function processesIn(group: number | undefined): Process[] {
  return readdirSync("/proc").flatMap((id) => {
    try {
      const [, name = "", rest = ""] = readFileSync(`/proc/${id}/stat`, "utf8").match(/\((.*)\) (.*)/) ?? [];
      const fields = rest.split(" ").map(Number);
      // A zombie holds its files until its last thread has gone, and in a container nothing may ever reap it.
      const ended = rest.startsWith("Z") && (fields[17] ?? 0) <= 1;
      return fields[2] === group && !ended ? [{ name, fields }] : [];
    } catch {
      return [];
    }
  });
}

/** Until all of it has gone, a program still has the home's lock, and the name that makes it the only instance. */
export async function endGroup(group: number): Promise<void> {
  await until("the program to end", () => {
    if (processesIn(group).length === 0) return true;
    process.kill(-group, "SIGKILL");
  });
}

/** From below the range that the system hands out by itself, so that none is taken before its server binds it. */
export function freePorts(count: number): Promise<number[]> {
  return until("free ports", async () => {
    const first = randomInt(20_000, 30_000);
    const ports = Array.from({ length: count }, (_, index) => first + index);
    for (const port of ports) {
      const server = createServer();
      await once(server.listen(port, "127.0.0.1"), "listening");
      await once(server.close(), "close");
    }
    return ports;
  });
}

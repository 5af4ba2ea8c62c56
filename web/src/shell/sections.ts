import {
  BellAlertIcon,
  ChartBarIcon,
  CircleStackIcon,
  InboxStackIcon,
  MagnifyingGlassIcon,
  ScaleIcon,
  ShieldCheckIcon,
  SignalIcon,
} from "@heroicons/react/16/solid";
import type { Permission } from "../session/session";

interface Section {
  name: string;
  path: string;
  /** Pressed after G, goes to the section. */
  shortcut: string;
  Icon: typeof ChartBarIcon;
  needs: Permission;
}

export const SECTIONS: Section[] = [
  { name: "Overview", path: "/", shortcut: "o", Icon: ChartBarIcon, needs: "analyse" },
  { name: "Cases", path: "/cases", shortcut: "c", Icon: InboxStackIcon, needs: "analyse" },
  { name: "Alerts", path: "/alerts", shortcut: "a", Icon: BellAlertIcon, needs: "analyse" },
  { name: "Search", path: "/search", shortcut: "s", Icon: MagnifyingGlassIcon, needs: "analyse" },
  { name: "Rules", path: "/rules", shortcut: "r", Icon: ShieldCheckIcon, needs: "read" },
  { name: "Monitors", path: "/monitors", shortcut: "m", Icon: SignalIcon, needs: "analyse" },
  { name: "Risk", path: "/risk", shortcut: "i", Icon: ScaleIcon, needs: "analyse" },
  { name: "Data", path: "/data", shortcut: "d", Icon: CircleStackIcon, needs: "read" },
];

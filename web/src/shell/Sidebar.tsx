import {
  ArrowRightStartOnRectangleIcon,
  CodeBracketIcon,
  MoonIcon,
  SunIcon,
} from "@heroicons/react/16/solid";
import { useHotkeys } from "react-hotkeys-hook";
import { Link, useLocation } from "wouter";
import { words } from "../format";
import { OpenIncidentCount } from "../pages/monitors/Incidents";
import { OpenCount } from "../queue/OpenCount";
import { leave } from "../session/provider";
import { may, useSession } from "../session/session";
import { useStore } from "../store";
import { theme, toggleTheme } from "../theme";
import { Brand } from "../ui/Brand";
import { href, useParams } from "../url";
import { Jump } from "./Jump";
import { SECTIONS } from "./sections";

function SectionLink({ name, path, shortcut, Icon }: (typeof SECTIONS)[number]) {
  const [current, navigate] = useLocation();
  const target = href(path);
  useHotkeys(`g>${shortcut}`, () => navigate(target), [target]);
  const active = current === path || current.startsWith(`${path}/`);
  return (
    <Link
      href={target}
      aria-current={active ? "page" : undefined}
      title={`G, then ${shortcut.toUpperCase()}`}
    >
      <Icon />
      <span className="grow">{name}</span>
      {path === "/cases" && <OpenCount of="cases" />}
      {path === "/alerts" && <OpenCount of="alerts" />}
      {path === "/monitors" && <OpenIncidentCount />}
    </Link>
  );
}

export function Sidebar() {
  const { name, role, revealed } = useSession();
  useParams(); // The links keep the address's time zone, so they are drawn again when it changes.
  const dark = useStore(theme) === "dark";
  return (
    <header className="sidebar">
      <Link href={href("/")}>
        <Brand />
      </Link>
      {!revealed && may(role, "analyse") && <Jump />}
      <nav aria-label="Sections">
        {SECTIONS.filter(({ needs }) => !revealed && may(role, needs)).map((section) => (
          <SectionLink key={section.path} {...section} />
        ))}
        <a href="/graphql" target="_blank" rel="noreferrer" className="desktop">
          <CodeBracketIcon />
          GraphiQL
        </a>
      </nav>
      <div className="row account">
        <div className="grow desktop">
          <div className="clip" title={name}>
            {name}
          </div>
          <div className="muted">{words(role)}</div>
        </div>
        <button
          type="button"
          className="icon-button"
          title={dark ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        >
          {dark ? <SunIcon /> : <MoonIcon />}
        </button>
        <button type="button" className="icon-button" title="Sign out" onClick={leave}>
          <ArrowRightStartOnRectangleIcon />
        </button>
      </div>
    </header>
  );
}

import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { href } from "../url";

interface Props {
  title: string;
  /** What kind of thing the title names, or a line about it. */
  about?: ReactNode;
  tools?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Page({ title, about, tools, className = "", children }: Props) {
  return (
    <div className={`page stack ${className}`}>
      <title>{`${title} · Swipewatch`}</title>
      <header className="row wrap">
        <h1>{title}</h1>
        <div className="row wrap muted about">{about}</div>
        {tools}
      </header>
      {children}
    </div>
  );
}

/** Links between the parts of one section: each path and its name. */
export function Tabs({ tabs }: { tabs: Record<string, string> }) {
  const [current] = useLocation();
  return (
    <nav className="segments" aria-label="Section">
      {Object.entries(tabs).map(([path, name]) => (
        <Link key={path} href={href(path)} aria-current={path === current ? "page" : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

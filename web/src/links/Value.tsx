import { AtSymbolIcon, DevicePhoneMobileIcon, GlobeAltIcon, UserIcon } from "@heroicons/react/16/solid";
import { Link } from "wouter";
import { entityHref } from "../activity/links";
import { useMay } from "../session/session";
import { href } from "../url";
import { type Shared, VIAS } from "./ring";

export const ICONS = {
  ACCOUNT: UserIcon,
  DEVICE: DevicePhoneMobileIcon,
  IP: GlobeAltIcon,
  EMAIL: AtSymbolIcon,
};

/** A pseudonym is too long to read, and its end is enough to tell it from the others. */
export function useValueText(): (shared: Shared) => string {
  const clear = useMay("read");
  return ({ value }) => (clear ? value : `#${value.slice(-5)}`);
}

/** Leads to the account, or to the transactions with this device, address or email. */
export function Value({ shared }: { shared: Shared }) {
  const { via, value } = shared;
  const searches = useMay("read");
  const search = searches && href("/search", { [via.toLowerCase()]: value, last: "all" });
  const target = via === "ACCOUNT" ? entityHref("account", value) : search;
  const text = useValueText()(shared);
  const Icon = ICONS[via];
  return (
    <span className="shared-value" title={VIAS[via]}>
      <Icon />
      <span className="unseen">{VIAS[via]} </span>
      {target ? <Link href={target}>{text}</Link> : text}
    </span>
  );
}

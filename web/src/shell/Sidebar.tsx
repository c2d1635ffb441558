import { Keyboard, LogOut, Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { formatBrief } from "../format";
import { link as linkTo, links } from "../links";
import { useSession } from "../session";
import { useStatus } from "../status";
import { toggleTheme, useTheme } from "../theme";
import { Badge, Button } from "../ui";
import type { Link } from "./Link";
import { pages } from "./pages";

export function Sidebar({ current, link, onHelp }: { current: string; link: Link; onHelp: () => void }): ReactNode {
  const { key, signOut } = useSession();
  const dark = useTheme() === "dark";
  const status = useStatus().data;
  const workflows = status?.workflows ?? [];
  const alarms = new Map([
    ["workflows", { count: workflows.filter((workflow) => workflow.state === "STOPPED").length, of: "stopped" }],
    ["dead", { count: workflows.reduce((sum, workflow) => sum + workflow.deadLetters, 0), of: "waiting" }],
  ]);
  return (
    <div className="sidebar">
      <a className="brand row" href={links.data()} aria-label="Ordo" title={status && `Ordo ${status.version}`}>
        <img src="icon.svg" alt="" width={24} height={24} />
        <span>Ordo</span>
      </a>
      <nav aria-label="Pages">
        {pages.map(({ name, title, icon: Icon }) => {
          const alarm = alarms.get(name);
          return (
            <a key={name} className="row" href={linkTo(`/${name}`)} title={title} aria-current={name === current ? "page" : undefined}>
              <Icon />
              <span className="grow">{title}</span>
              {alarm && alarm.count > 0 && (
                <Badge tone="bad" title={`${alarm.count} ${alarm.of}`}>
                  {formatBrief(alarm.count)}
                </Badge>
              )}
            </a>
          );
        })}
      </nav>
      <footer>
        <div className="row" data-tone={link.trouble === undefined ? "good" : "warn"} title={link.label}>
          <i className="dot" />
          <span>{link.label}</span>
        </div>
        <div className="row who">
          <span className="clip" title={signOut ? key.name : "This server has no keys, so everyone on its machine is an ADMIN."}>
            {signOut ? key.name : "No key"}
          </span>
          <Badge>{key.role}</Badge>
        </div>
        <div className="tools">
          <Button look="quiet" icon={dark ? Sun : Moon} label={dark ? "Use the light theme" : "Use the dark theme"} onClick={toggleTheme} />
          <Button look="quiet" icon={Keyboard} label="Keyboard shortcuts" onClick={onHelp} />
          {signOut && <Button look="quiet" icon={LogOut} label="Sign out" onClick={signOut} />}
        </div>
      </footer>
    </div>
  );
}

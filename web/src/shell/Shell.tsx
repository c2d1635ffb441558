import { Compass } from "lucide-react";
import { Component, type ReactNode, useRef, useState } from "react";
import { useShortcut } from "../keys";
import { links } from "../links";
import { useRoute } from "../route";
import { Empty, Page, Problem } from "../ui";
import { Banner, useLink } from "./Link";
import { pages } from "./pages";
import { Shortcuts, usePageShortcuts } from "./Shortcuts";
import { Sidebar } from "./Sidebar";

export function Shell(): ReactNode {
  const [name = "data", id] = useRoute().parts;
  const main = useRef<HTMLElement>(null);
  const [helping, setHelping] = useState(false);
  const link = useLink();
  useShortcut("?", () => setHelping(true));
  usePageShortcuts(() => main.current?.focus());
  return (
    <div className="shell">
      <button type="button" className="button skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <Sidebar current={name} link={link} onHelp={() => setHelping(true)} />
      <main ref={main} tabIndex={-1}>
        <Banner link={link} />
        <Fence key={`${name}/${id ?? ""}`}>{pages.find((page) => page.name === name)?.render(id) ?? <NoSuchPage />}</Fence>
      </main>
      {helping && <Shortcuts onClose={() => setHelping(false)} />}
    </div>
  );
}

function NoSuchPage(): ReactNode {
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="The console has no such page">
        <p>
          Check that the link is whole, or go to <a href={links.data()}>Live data</a>.
        </p>
      </Empty>
    </Page>
  );
}

/** Keeps a fault in one page from taking the navigation with it. */
class Fence extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override componentDidCatch(error: unknown): void {
    reportError(error);
  }

  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Page title="This page has failed">
        <Problem error={this.state.error} retry={() => this.setState({ error: undefined })} />
        <p className="muted">That is a fault in the console. The server and its data are unharmed.</p>
      </Page>
    );
  }
}

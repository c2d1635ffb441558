import { Fragment, type ReactNode, useEffectEvent, useLayoutEffect } from "react";
import { isTaken } from "../keys";
import { link } from "../links";
import { navigate } from "../route";
import { Dialog } from "../ui";
import { pages } from "./pages";

/** Has g and then a page's letter go there. */
export function usePageShortcuts(arrived: () => void): void {
  const onArrival = useEffectEvent(arrived);
  useLayoutEffect(() => {
    let afterG = false;
    const onKey = (event: KeyboardEvent): void => {
      const page = afterG && !isTaken(event) ? pages.find(({ letter }) => letter === event.key) : undefined;
      afterG = event.key === "g" && !isTaken(event);
      if (!page) return;
      event.preventDefault();
      navigate(link(`/${page.name}`));
      onArrival();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

const elsewhere = [
  ["/", "Search the grid"],
  ["← ↑ ↓ →", "Move in a grid or graph"],
  ["Enter", "Open a row or a node"],
  ["F2", "Edit a cell"],
  ["Ctrl C", "Copy a cell"],
  ["Esc", "Cancel, or close"],
  ["?", "Show this list"],
] as const;

export function Shortcuts({ onClose }: { onClose: () => void }): ReactNode {
  const lists = [pages.map(({ letter, title }) => [`g ${letter}`, title] as const), elsewhere];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <div className="shortcuts">
        {lists.map((list, index) => (
          <dl key={index}>
            {list.map(([keys, meaning]) => (
              <Fragment key={keys}>
                <dt>
                  {keys.split(" ").map((key, place) => (
                    <kbd key={place}>{key}</kbd>
                  ))}
                </dt>
                <dd>{meaning}</dd>
              </Fragment>
            ))}
          </dl>
        ))}
      </div>
    </Dialog>
  );
}

import type { MouseEventHandler } from "react";

/** For a button that acts without asking. By a double click's second half, the button may be another message's, or its own opposite. */
export function onFirstClick(act: () => void): MouseEventHandler {
  return ({ detail }) => {
    if (detail < 2) act();
  };
}

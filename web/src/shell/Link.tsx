import { OrdoError } from "@ordo-bus/client";
import { useQueryClient } from "@tanstack/react-query";
import { LoaderCircle } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { formatTime } from "../format";
import { useLocalStatus } from "../status";
import { explain, sentence, toast } from "../ui";

/** How the page stands with the bus. Where all is well, trouble is undefined. */
export interface Link {
  label: string;
  trouble?: string;
}

export function useLink(): Link {
  const { data, error, dataUpdatedAt } = useLocalStatus();
  const copy = data?.cluster ?? data?.relay;
  let link: Link = { label: "Connected" };
  if (error instanceof OrdoError && error.status === 429) {
    link = { label: "Held back", trouble: explain(error) };
  } else if (error) {
    const since = data ? ` What you see is as of ${formatTime(dataUpdatedAt)}.` : "";
    link = { label: "Reconnecting", trouble: `The server does not answer. Reconnecting…${since}` };
  } else if (copy && !copy.ready) {
    const who = data?.cluster ? "node" : "relay";
    link = {
      label: "Cut off",
      trouble: `This ${who} is cut off, so what you see may be old. ${copy.problem ? sentence(copy.problem) : ""}`,
    };
  }

  const queries = useQueryClient();
  const troubled = link.trouble !== undefined;
  const wasTroubled = useRef(false);
  useEffect(() => {
    if (wasTroubled.current && !troubled) {
      toast("Connected again.");
      void queries.invalidateQueries();
    }
    wasTroubled.current = troubled;
  }, [troubled, queries]);
  return link;
}

export function Banner({ link }: { link: Link }): ReactNode {
  if (link.trouble === undefined) return null;
  return (
    <div className="banner row" role="alert">
      <LoaderCircle className="spin moving" />
      {link.trouble}
    </div>
  );
}

import type { ReactNode } from "react";
import { useRoute } from "../route";
import { keyOf } from "./graph";
import { WorkflowList } from "./WorkflowList";
import { WorkflowPage } from "./WorkflowPage";
import { workflowIn } from "./WorkflowSelect";

export function WorkflowsPage(): ReactNode {
  const name = workflowIn(useRoute().query);
  return name ? <WorkflowPage key={keyOf(name)} name={name} /> : <WorkflowList />;
}

import { Activity, CircleCheckBig, ListChecks, type LucideIcon, MailWarning, Table2, Waypoints, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { DataPage } from "../data/DataPage";
import { DeadPage } from "../dead/DeadPage";
import { HealthPage } from "../health/HealthPage";
import { ApprovalsPage } from "../runs/ApprovalsPage";
import { RunPage } from "../runs/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { WhyPage } from "../why/WhyPage";
import { WorkflowsPage } from "../workflows/WorkflowsPage";

export interface PageEntry {
  /** The first part of its path. */
  name: string;
  title: string;
  icon: LucideIcon;
  /** Pressed after g, it goes there. */
  letter: string;
  /** Takes the second part of the path. */
  render: (id?: string) => ReactNode;
}

export const pages: readonly PageEntry[] = [
  { name: "data", title: "Live data", icon: Table2, letter: "d", render: () => <DataPage /> },
  { name: "why", title: "Why", icon: Waypoints, letter: "y", render: (sequence) => <WhyPage sequence={sequence} /> },
  { name: "workflows", title: "Workflows", icon: Workflow, letter: "w", render: () => <WorkflowsPage /> },
  { name: "runs", title: "Runs", icon: ListChecks, letter: "r", render: (id) => (id ? <RunPage key={id} id={id} /> : <RunsPage />) },
  { name: "approvals", title: "Approvals", icon: CircleCheckBig, letter: "a", render: () => <ApprovalsPage /> },
  { name: "dead", title: "Dead letters", icon: MailWarning, letter: "l", render: () => <DeadPage /> },
  { name: "health", title: "Health", icon: Activity, letter: "h", render: () => <HealthPage /> },
];

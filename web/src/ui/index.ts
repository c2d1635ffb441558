export { Button, CopyButton, copyText, RoleButton } from "./Button";
export { Dialog, Panel } from "./Dialog";
export { Graph, type GraphEdge, type GraphNode } from "./Graph";
export { Json } from "./Json";
export { Badge, Empty, explain, Loading, Notice, Problem, sentence, type Tone } from "./Notices";
export { Card, Facts, Page, Stat, Stats } from "./Page";
export { type Column, Table } from "./Table";
export { toast } from "./Toasts";

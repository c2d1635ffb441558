import { type ReactNode, useMemo } from "react";
import { formatBrief, formatNanos } from "../format";
import { Card } from "../ui";
import type { Second } from "./activity";
import { Chart, type Series } from "./Chart";

export function Charts({ seconds, span }: { seconds: Second[]; span: number }): ReactNode {
  const { times, throughput, stored, whole } = useMemo(() => {
    const latency = (stage: "sequencerToRelay" | "publisherToRelay"): Series[] => [
      { label: "Median", tone: "accent", values: seconds.map((second) => second[stage]?.medianNanos || null) },
      { label: "Slowest sample", tone: "warn", values: seconds.map((second) => second[stage]?.maxNanos || null) },
    ];
    return {
      times: seconds.map(({ time }) => Date.parse(time) / 1000),
      throughput: [
        { label: "Messages a second", tone: "accent", values: seconds.map((second) => second.messagesPerSecond) },
      ] satisfies Series[],
      stored: latency("sequencerToRelay"),
      whole: latency("publisherToRelay"),
    };
  }, [seconds]);
  return (
    <div className="health-charts">
      <Card title="Throughput" actions={<span className="muted">with Ordo's own messages</span>}>
        <Chart times={times} span={span} series={throughput} format={formatBrief} />
      </Card>
      <Card title="Latency in the server" actions={<span className="muted">sequenced to stored</span>}>
        <Chart times={times} span={span} series={stored} format={formatNanos} logarithmic />
      </Card>
      <Card title="Latency from the publisher" actions={<span className="muted">by its own clock</span>}>
        <Chart times={times} span={span} series={whole} format={formatNanos} logarithmic />
      </Card>
    </div>
  );
}

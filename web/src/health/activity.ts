export interface Latency {
  medianNanos: number;
  maxNanos: number;
}

export interface Second {
  time: string;
  messagesPerSecond: number;
  bytesPerSecond: number;
  sequencerToRelay?: Latency;
  publisherToRelay?: Latency;
}

/** The answer of /api/bus/activity. */
export interface Activity {
  seconds: Second[];
  httpPublishers: string[];
}

export interface NetworkSettings {
  interface: string;
}

/** What the journal holds of the egress classes. */
export interface EgressOriginals {
  interface: string;
}

export interface NetworkStatus {
  interface: string;
  /** Why YARN's egress is not in its low class. */
  idleReason: string | null;
}

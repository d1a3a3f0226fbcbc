/** How to compute an index key from an event, so that the runs which wait for it are found without a scan. */
export type Selector = {
  /** The event type that the selector applies to, or '' for all. */
  type: string;
  /** Each is a path into the event, or the `from` of a correlation. */
  reads: (string[] | string)[];
  /**
   * Whether the filter matches on the event's data. If so, an event published before the `listen` began also counts.
   */
  correlated: boolean;
  /** jq expressions on the event. If any gives false, the selector gives no route for the event. */
  checks?: string[];
};

/** The published events for which `selector` gives `key`. They include all that a filter matches, and maybe more. */
export interface EventRoute {
  selector: Selector;
  key: string;
}

/**
 * How long a published event is kept: for a later `listen` that matches on its data, and for the sink to detect
 * duplicates.
 */
export const EVENTS_KEPT_FOR = 24 * 3_600_000;

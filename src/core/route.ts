/** How to compute a key from an event, so that those who wait for it are looked up and not searched for. */
export type Selector = {
  /** The events that it applies to, or '' for all. */
  type: string;
  /** Each is a path into the event, or the `from` of a correlation. */
  reads: (string[] | string)[];
  /** Whether its filter picks events by their data, so that one which came before the `listen` counts. */
  correlated: boolean;
  /** Expressions of the event. If one gives false, the event takes no route of this selector's. */
  checks?: string[];
};

/** The published events for which `selector` gives `key`. They include all that a filter matches, and maybe more. */
export interface EventRoute {
  selector: Selector;
  key: string;
}

/** How long a published event waits for a `listen` that picks it by its data, and is a duplicate for the sink. */
export const EVENTS_KEPT_FOR = 24 * 3_600_000;

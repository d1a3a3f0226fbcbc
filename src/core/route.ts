/** How to compute a key from an event, so that those who wait for it are looked up and not searched for. */
export type Selector = {
  /** The events that it applies to, or '' for all. */
  type: string;
  /** Each is a path into the event, or the `from` of a correlation. */
  reads: (string[] | string)[];
  /** Whether an event that came before the `listen` counts. */
  correlated: boolean;
};

/** The published events for which `selector` gives `key`. They include all that a filter matches, and maybe more. */
export interface Route {
  selector: Selector;
  key: string;
}

/** How long a published event waits for a correlated `listen`, and is remembered so that a duplicate is dropped. */
export const EVENTS_KEPT_FOR = 24 * 3_600_000;

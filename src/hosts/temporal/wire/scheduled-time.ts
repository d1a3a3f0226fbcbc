/** The search attribute in which the server tells a Schedule's run the time that it is for. */
export const SCHEDULED_TIME = { name: 'TemporalScheduledStartTime', type: 'DATETIME' } as const;

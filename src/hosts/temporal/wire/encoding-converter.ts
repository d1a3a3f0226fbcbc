import { DefaultFailureConverter } from '@temporalio/common';

/** Moves a failure's message and stack into a payload, which the codec then encrypts. The SDK loads this by its path. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });

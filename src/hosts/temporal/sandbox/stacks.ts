// For its `__stack_trace` query, the SDK takes a stack for every promise and puts it through the source map. That would
// be over half of a workflow task here. This drops those stacks, and errors keep theirs.

// The SDK's formatter is on the `Error` of the thread around the sandbox, which Node's `assert` inherits from.
const { AssertionError: OuterError } = (globalThis as unknown as { assert: { AssertionError: ErrorConstructor } })
  .assert;

const isOfPromiseHook = ([top]: NodeJS.CallSite[]) => top?.getFileName()?.endsWith('vm-shared.js') === true;

Error.prepareStackTrace = (error, sites): unknown =>
  isOfPromiseHook(sites) ? '' : OuterError.prepareStackTrace(error, sites);

export {};

import '../steps/package-files.ts';

export { openTestEngine, type TestEngineOptions } from '../verify/kit/open.ts';
export { hang, type Reply, slow } from '../verify/kit/replies.ts';
export { response } from '../verify/kit/response.ts';
export type { Call, Replies } from '../verify/kit/script.ts';
export type { TestEngine } from '../verify/kit/test-engine.ts';
export { formatExploration } from '../verify/explore/format.ts';
export { explore } from '../verify/explore/index.ts';
export type { ExploreOptions, ExploreSetup, Fakes } from '../verify/explore/options.ts';
export type { Provider } from '../verify/explore/play/provider.ts';
export type { ExploreFinding, ExploreReport, ExploreRule } from '../verify/explore/report.ts';
export { checkStep } from '../verify/promises/index.ts';
export type { StepCheck, TaskCheck } from '../verify/promises/options.ts';
export { BrokenPromises, type CheckReport, type StepPromise } from '../verify/promises/report.ts';

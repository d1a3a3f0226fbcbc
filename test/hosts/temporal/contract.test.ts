import { hostContract } from '../contract/index.ts';
import { useTemporal } from './support.ts';

// A blocked run hears of nothing until its failing workflow task has timed out.
hostContract(useTemporal({ settings: { 'history.defaultWorkflowTaskTimeout': '3s' } }).setUp);

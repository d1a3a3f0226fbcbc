import { hostContract } from '../contract/index.ts';
import { useTemporal } from './support.ts';

hostContract(useTemporal().setUp);

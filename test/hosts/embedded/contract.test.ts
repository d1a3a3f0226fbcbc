import { setUp } from '../../support/engine.ts';
import { hostContract } from '../contract/index.ts';

hostContract(setUp);

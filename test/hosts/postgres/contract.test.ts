import { usePostgres } from '../../support/postgres.ts';
import { hostContract } from '../contract/index.ts';

hostContract(usePostgres().setUp);

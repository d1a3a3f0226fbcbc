// Writes the JSON Schema of workflow files, from the shapes that the compiler checks them with.
import { writeFileSync } from 'node:fs';
import { languageSchema } from '../dist/dsl/schema/index.js';

writeFileSync(new URL('../dist/workflow.schema.json', import.meta.url), JSON.stringify(languageSchema()));

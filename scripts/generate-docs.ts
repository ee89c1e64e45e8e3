import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './project.ts';
import { generatedDocs } from './reference.ts';

for (const [path, text] of Object.entries(await generatedDocs())) writeFileSync(join(ROOT, path), text);

import { failureText } from '../../client/api-error.ts';
import { answerGateQuery } from './run.ts';

// The gate as a program of its own. The build bundles it into one file, for runners that lack the encapi command.

answerGateQuery().catch((error) => {
  console.error(`encapi: ${failureText(error)}`);
  process.exitCode = 1;
});

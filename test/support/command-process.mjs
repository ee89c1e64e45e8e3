// A process that runs the built `encapi` command once for each message, and replies with what the command printed.
// Its libraries stay loaded in between. The command's own file is evaluated anew each time.

import { pathToFileURL } from 'node:url';

const [, , command] = process.argv;
let runs = 0;

function capture(stream, printed, name) {
  stream.removeAllListeners('error');
  stream.write = (chunk, ...rest) => {
    printed[name] += chunk;
    rest.find((argument) => typeof argument === 'function')?.();
    return true;
  };
}

process.on('message', async ({ args, env, cwd }) => {
  const printed = { stdout: '', stderr: '' };
  for (const name of Object.keys(printed)) capture(process[name], printed, name);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  process.argv = [process.execPath, command, ...args];
  process.exitCode = undefined;
  // A command that is left with nothing to wait for must end, as it would in a process of its own.
  process.channel.unref();
  await import(`${pathToFileURL(command)}?run=${++runs}`);
  process.channel.ref();
  process.send({ code: process.exitCode ?? 0, ...printed });
});

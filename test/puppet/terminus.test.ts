import { classifierCases } from '../support/classifier-cases.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { startTerminus } from '../support/terminus.ts';
import { terminusCases } from '../support/terminus-cases.ts';

describeWith(['postgres', 'puppet', 'ruby', 'curl', 'openssl'], 'the terminus', () => {
  const ruby = setUpOnce(() => ({ lookUp: startTerminus() }));
  const lookUp = (...args) => ruby.lookUp(...args);
  classifierCases(lookUp);
  terminusCases(lookUp);
});

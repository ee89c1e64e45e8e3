import { EncapiEnvironment, EncapiNode, EncapiRole, EncapiStack } from './index.ts';
import { App } from './toolkit.ts';

// The stack that cdktf.json runs. In a project of your own, import from 'encapi' and from 'cdktf'.

const app = new App({ outdir: process.env.CDKTF_OUTDIR ?? 'cdktf.out' });
const stack = new EncapiStack(app, 'encapi', { stack: 'example' });

const production = new EncapiEnvironment(stack, 'production');
const testing = new EncapiEnvironment(stack, 'testing', { description: 'The agent chooses' });

const defaultParams = { cluster: 'au-mel1' };
const proxy = new EncapiRole(stack, 'roles::infra::proxy', { description: 'Edge proxy', defaultParams });

for (const [index, rack] of ['a1', 'b2'].entries()) {
  new EncapiNode(stack, `proxy0${index + 1}.edge.example.net`, {
    role: proxy,
    environment: production,
    params: { rack },
  });
}
new EncapiNode(stack, 'proxy03.edge.example.net', {
  role: proxy,
  environment: testing,
  classes: { 'profiles::puppet::agent': { version: '7.34.0' } },
});

app.synth();

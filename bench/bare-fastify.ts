import Fastify from 'fastify';

// This server has the route and the body of a lookup and nothing else, so no lookup can be faster.
const body = process.env.BODY;
const app = Fastify().get('/api/v1/nodes/:certname/enc', (_request, reply) => {
  reply.header('content-type', 'application/x-yaml').send(body);
});
console.log(`listening at ${await app.listen({ host: '127.0.0.1', port: 0 })}`);

import Fastify from 'fastify';

// This server has the route and the body of a lookup and nothing else, so no lookup can be faster. It parses the JSON of a POST.
const body = process.env.BODY;
const app = Fastify().route({
  method: ['GET', 'POST'],
  url: '/api/v1/nodes/:certname/enc',
  handler(_request, reply) {
    reply.header('content-type', 'application/x-yaml').send(body);
  },
});
console.log(`listening at ${await app.listen({ host: '127.0.0.1', port: 0 })}`);

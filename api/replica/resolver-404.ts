// Anything on the way to the distro resolver can answer 404, and only the body can tell whose answer it is. The content
// type cannot, because many frameworks label any text as HTML.

const MARKUP = /<[a-z!?/]/i;
const BINARY = /[^\P{Cc}\s]/u;

function isJsonDocument(body: string): boolean {
  try {
    return typeof JSON.parse(body) === 'object';
  } catch {
    return false;
  }
}

/** A server's stock text does. The number in the name of the host, which the resolver may repeat, does not count. */
function quotesStatus(body: string, certname: string): boolean {
  const host = `${certname.toLowerCase()}.`;
  const words = body.toLowerCase().match(/[\w-]+(?:\.[\w-]+)*/g) ?? [];
  return words.some((word) => word === '404' || (/\b404\b/.test(word) && !host.startsWith(`${word}.`)));
}

/** Whether the body of a 404 can be the resolver's own: it is empty, JSON or plain words. */
export function canBeResolvers404(body: string, certname: string): boolean {
  return isJsonDocument(body) || !(MARKUP.test(body) || BINARY.test(body) || quotesStatus(body, certname));
}

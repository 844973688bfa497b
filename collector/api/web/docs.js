// The API's reference. Its trial requests go to wherever the page came from, which may be a tunnel or a proxy's prefix.

const spec = await (await fetch("openapi.json")).json();
const servers = [{ url: new URL(".", location).href }];
SwaggerUIBundle({ spec: { ...spec, servers }, dom_id: "#swagger-ui", deepLinking: true });

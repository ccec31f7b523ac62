export const MANIFEST = `{
  "abi": 1,
  "name": "acme",
  "version": "0.1.0",
  "summary": "Acme Cloud — an example in AssemblyScript",
  "interfaces": ["resource", "bootstrap"],
  "supports": ["tags", "api.load_balancer", "network.nodes", "pool.type", "pool.image"],
  "defaults": {"nodes": "10.0.0.0/16"},
  "example": "[api]\\nload_balancer = \\"none\\"\\n\\n[workers.general]\\ncount = 2\\n",
  "list_lag_ms": 100,
  "kinds": [
    {"name": "network", "fields": [
      {"name": "cidr", "change": "replace"},
      {"name": "tags", "change": "update", "compare": "shared_set"}]},
    {"name": "server", "machine": true, "uses": ["network"], "fields": [
      {"name": "network", "change": "replace"},
      {"name": "type", "change": "create_only"},
      {"name": "image", "change": "create_only"},
      {"name": "tags", "change": "update", "compare": "shared_set"}]}
  ],
  "permissions": {
    "credentials": [{"name": "token", "scheme": "bearer", "env": ["ACME_TOKEN"], "help": "make one in Acme's console"}],
    "endpoints": [{"name": "api", "url": "https://api.acme.example/v1", "url_env": "ACME_ENDPOINT", "credential": "token", "rules": [
      {"methods": ["GET"], "path": "/types"},
      {"methods": ["GET"], "path": "/images"},
      {"methods": ["GET", "POST", "PATCH", "DELETE"], "path": "/networks/**"},
      {"methods": ["GET", "POST", "PATCH", "DELETE"], "path": "/servers/**"}]}]
  }
}`;

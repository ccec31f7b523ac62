// What a cluster should consist of, and how its machines are reached.

import { all } from "./api";
import { failure, success } from "./host";
import { integer, Json, list, object } from "./json";

export function problemsOf(request: Json): Json {
  const cluster = request.get("cluster");
  const problems = list();
  if (cluster.get("api").at("load_balancer") != "none") {
    problems.push(problem("api.load_balancer", "Acme has no load balancers", 'set it to "none"'));
  }
  if (cluster.get("network").get("nodes").items.length > 1) {
    problems.push(problem("network.nodes", "a network has one range", "give only one"));
  }
  if (cluster.get("tags").keys().some((key: string) => key.startsWith("slipway-"))) {
    problems.push(problem("tags", "keys that start with slipway- say whose a resource is", "choose another key"));
  }
  return success(object().set("problems", problems));
}

function problem(key: string, message: string, mend: string): Json {
  return object().put("key", key).put("message", message).put("mend", mend);
}

export function modelOf(request: Json): Json {
  const cluster = request.get("cluster");
  const tags = object().merge(cluster.get("tags"));
  const network = object().put("kind", "network").put("name", cluster.at("name"));
  const networkID = object().set("$ref", object().merge(network).put("output", "id"));
  network.set("spec", object().set("cidr", cluster.get("network").get("nodes").items[0]).set("tags", tags));

  const pins = object().merge(cluster.get("pins"));
  if (pins.at("type") == "") pins.put("type", "small");
  if (pins.at("image/default") == "") pins.put("image/default", "debian-13");
  const templates = list();
  const pools = request.get("pools").items;
  for (let i = 0; i < pools.length; i++) {
    const settings = object().put("type", pins.at("type")).put("image", pins.at("image/default")).merge(pools[i].get("settings"));
    let refusal = checkOffered("type", settings.at("type"), pins);
    if (!refusal) refusal = checkOffered("image", settings.at("image"), pins);
    if (refusal) return refusal;
    const server = object().put("kind", "server").put("name", "").set("spec", object().merge(settings).set("network", networkID).set("tags", tags));
    templates.push(object().set("pool", integer(i)).set("settings", settings).set("tasks", list().push(server)));
  }
  return success(object().set("tasks", list().push(network)).set("templates", templates).set("pins", pins));
}

/** Asks once and pins the answer, since machines outlive what is on offer. */
function checkOffered(what: string, name: string, pins: Json): Json | null {
  const pin = `offered/${what}/${name}`;
  if (pins.at(pin) != "") return null;
  const reply = all(`/${what}s`, "");
  if (reply.failed) return reply.envelope;
  const names = reply.body.items.map<string>((item: Json) => item.at("name"));
  if (!names.includes(name)) return failure("fatal", `Acme has no ${what} "${name}"`, "use one of " + names.join(", "));
  pins.put(pin, "yes");
  return null;
}

/** The outputs of the first server among a request's resources. */
function serverIn(request: Json): Json {
  const servers = request.get("resources").items.filter((resource: Json) => resource.at("kind") == "server");
  return servers.length > 0 ? servers[0].get("outputs") : new Json();
}

export function endpointOf(request: Json): Json {
  const server = serverIn(request);
  if (server.isNull) return failure("fatal", "the control plane has no server", "run apply");
  return success(object().put("external", server.at("public_ip") + ":6443").put("internal", server.at("private_ip") + ":6443"));
}

export function bootstrapOf(request: Json): Json {
  const server = serverIn(request);
  const ssh = object().put("address", server.at("public_ip") + ":22").put("user", "root");
  return success(object().set("ssh", ssh).put("node_name", request.get("machine").at("name")).put("node_ip", server.at("private_ip")));
}

// Networks and servers: listing, writing and polling them.

import { all, call, page } from "./api";
import { failure, log, success } from "./host";
import { Json, list, object } from "./json";

const CLUSTER = "slipway-cluster";
const ID = "slipway-id";
const TASK = "slipway-task";

function byName(request: Json): string {
  return CLUSTER + "=" + request.get("cluster").at("name");
}

function pathOf(request: Json): string {
  return `/${request.get("task").at("kind")}s/${encodeURIComponent(request.get("actual").at("id"))}`;
}

function outputsOf(resource: Json): Json {
  const outputs = object().put("id", resource.at("id"));
  if (resource.at("public_ip") != "") outputs.put("public_ip", resource.at("public_ip")).put("private_ip", resource.at("private_ip"));
  return outputs;
}

/** Gives an item or a write's result its outputs, and a token if they are not all there yet. */
function withProgress(result: Json, resource: Json): Json {
  if (resource.at("status") == "creating") result.put("pending", resource.at("id"));
  return result.set("outputs", outputsOf(resource));
}

export function observePage(request: Json): Json {
  const kind = request.at("kind");
  const reply = page(`/${kind}s`, byName(request), request.at("cursor"));
  if (reply.failed) return reply.envelope;
  const items = list();
  const found = reply.body.get("items").items;
  for (let i = 0; i < found.length; i++) {
    const labels = found[i].get("labels");
    if (labels.at(ID) == "") continue;
    const spec = object().set("tags", labels);
    if (kind == "network") spec.put("cidr", found[i].at("cidr"));
    else spec.put("network", found[i].at("network_id"));
    const item = object().put("name", labels.at(TASK)).put("id", found[i].at("id")).put("cluster_id", labels.at(ID)).set("spec", spec);
    item.put("class", labels.at(ID) == request.get("cluster").at("id") ? "managed" : "namesake");
    items.push(withProgress(item, found[i]));
  }
  return success(object().set("items", items).put("next", reply.body.at("next")));
}

export function createResource(request: Json): Json {
  const cluster = request.get("cluster");
  const task = request.get("task");
  const spec = task.get("spec");
  const labels = object().merge(spec.get("tags")).put(CLUSTER, cluster.at("name")).put(ID, cluster.at("id")).put(TASK, task.at("name"));
  const body = object().put("name", task.at("name")).set("labels", labels);
  if (task.at("kind") == "network") {
    body.put("cidr", spec.at("cidr"));
  } else {
    body.put("type", spec.at("type")).put("image", spec.at("image")).put("network_id", spec.at("network"));
    body.put("user_data", request.get("access").at("user_data"));
  }
  const reply = call("POST", `/${task.at("kind")}s`, body);
  if (reply.failed) return reply.envelope;
  log("debug", `${task.at("name")} is ${reply.body.at("id")}`);
  return success(withProgress(object(), reply.body));
}

/** Only tags can change. The API replaces all labels, so others' are read first and kept. */
export function updateResource(request: Json): Json {
  let reply = call("GET", pathOf(request));
  if (reply.failed) return reply.envelope;
  const labels = reply.body.get("labels");
  const unwanted = request.get("changes").items[0].get("remove").items;
  for (let i = 0; i < unwanted.length; i++) labels.remove(unwanted[i].text);
  reply = call("PATCH", pathOf(request), object().set("labels", labels.merge(request.get("task").get("spec").get("tags"))));
  return reply.failed ? reply.envelope : success(withProgress(object(), reply.body));
}

export function deleteResource(request: Json): Json {
  const reply = call("DELETE", pathOf(request));
  return reply.failed && reply.status != 404 ? reply.envelope : success(object());
}

/** Only servers take time, and one list tells of them all. */
export function pollServers(request: Json): Json {
  const reply = all("/servers", byName(request));
  if (reply.failed) return reply.envelope;
  const servers = object();
  for (let i = 0; i < reply.body.items.length; i++) servers.set(reply.body.items[i].at("id"), reply.body.items[i]);
  const results = list();
  const operations = request.get("operations").items;
  for (let i = 0; i < operations.length; i++) {
    const id = operations[i].at("token");
    const server = servers.get(id);
    if (server.isNull) results.push(failure("fatal", `the server ${id} is gone`, "run apply again").put("state", "failed"));
    else if (server.at("status") == "creating") results.push(object().put("state", "pending"));
    else results.push(object().put("state", "done").set("outputs", outputsOf(server)));
  }
  return success(object().set("results", results));
}

// Acme's API.

import { failed, failure, http, success } from "./host";
import { Json, list, object } from "./json";

export class Reply {
  /** The envelope is an export's answer if the request failed, and else holds the reply's body. */
  constructor(public status: i32, public envelope: Json) {}

  get failed(): bool {
    return failed(this.envelope);
  }

  get body(): Json {
    return this.envelope.get("result");
  }
}

export function call(method: string, url: string, body: Json | null = null): Reply {
  const head = object().put("endpoint", "api").put("method", method).put("url", url);
  if (body) head.set("header", object().put("content-type", "application/json"));
  const got = http(head, body ? body.toString() : "");
  if (failed(got.envelope)) return new Reply(0, got.envelope);

  const status = i32.parse(got.envelope.get("result").at("status"));
  const reply = Json.parse(got.body);
  if (status / 100 != 2) return new Reply(status, refusal(status, reply.get("error"), `${method} ${url}`));
  // A garbled list must not pass for an empty one.
  if (reply.isNull && status != 204) return new Reply(status, failure("retry", `${method} ${url}: the reply is not JSON`));
  return new Reply(status, success(reply));
}

function refusal(status: i32, error: Json, what: string): Json {
  const message = `${what}: ${error.isNull ? "no reason given" : error.at("message")} (status ${status})`;
  if (status == 408 || status == 429 || status >= 500) return failure("retry", message);
  if (error.at("code") == "quota_exceeded") return failure("capacity", message, "ask Acme for a higher quota");
  if (error.at("code") == "in_use") return failure("fatal", message, "delete that server first");
  if (status == 401 || status == 403) return failure("forbidden", message, "check the token in ACME_TOKEN");
  return failure("fatal", message);
}

/** Reads one page of a list, of what has a label unless that is empty. */
export function page(path: string, label: string, cursor: string): Reply {
  const query: string[] = [];
  if (label != "") query.push("label=" + encodeURIComponent(label));
  if (cursor != "") query.push("cursor=" + encodeURIComponent(cursor));
  return call("GET", query.length > 0 ? path + "?" + query.join("&") : path);
}

/** Reads every page, and gives all their items as the body. */
export function all(path: string, label: string): Reply {
  const items = list();
  let cursor = "";
  do {
    const reply = page(path, label, cursor);
    if (reply.failed) return reply;
    items.items = items.items.concat(reply.body.get("items").items);
    cursor = reply.body.at("next");
  } while (cursor != "");
  return new Reply(200, success(items));
}

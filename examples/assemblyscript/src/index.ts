// The module's exports.

import { answer, request, success } from "./host";
import { Json } from "./json";
import { MANIFEST } from "./manifest";
import { bootstrapOf, endpointOf, modelOf, problemsOf } from "./model";
import { createResource, deleteResource, observePage, pollServers, updateResource } from "./resources";

export function describe(): i32 { return answer(success(Json.parse(MANIFEST))); }
export function validate(): i32 { return answer(problemsOf(request())); }
export function model(): i32 { return answer(modelOf(request())); }
export function observe(): i32 { return answer(observePage(request())); }
export function create(): i32 { return answer(createResource(request())); }
export function update(): i32 { return answer(updateResource(request())); }
export function poll(): i32 { return answer(pollServers(request())); }
export function endpoint(): i32 { return answer(endpointOf(request())); }
export function bootstrap(): i32 { return answer(bootstrapOf(request())); }

// No function can be named delete.
function remove(): i32 { return answer(deleteResource(request())); }
export { remove as delete };

package main

import "strings"

// object is a resource as Azure has it, or a part of one. A PUT replaces all of it, so it
// must go back with every member that it came with, also those that the plugin does not know.
type object = map[string]any

// child returns a member that is an object, and adds it if need be.
func child(parent object, name string) object {
	member, ok := parent[name].(object)
	if !ok {
		member = object{}
		parent[name] = member
	}
	return member
}

func listOf(parent object, name string) []any {
	list, _ := parent[name].([]any)
	return list
}

// text returns a member of an entry of a list.
func text(entry any, name string) string {
	members, _ := entry.(object)
	value, _ := members[name].(string)
	return value
}

// entry returns the named part of a list, and adds it if need be.
func entry(parent object, list, name string) object {
	for _, each := range listOf(parent, list) {
		if members, ok := each.(object); ok && strings.EqualFold(text(each, "name"), name) {
			return members
		}
	}
	added := object{"name": name}
	parent[list] = append(listOf(parent, list), added)
	return added
}

// refer has a member point at a resource. An empty ID removes it.
func refer(parent object, name, id string) {
	if id == "" {
		delete(parent, name)
	} else if !strings.EqualFold(text(parent[name], "id"), id) {
		parent[name] = object{"id": id}
	}
}

// include adds references to a list that others write to as well.
func include(parent object, list string, ids ...string) {
wanted:
	for _, id := range ids {
		for _, each := range listOf(parent, list) {
			if strings.EqualFold(text(each, "id"), id) {
				continue wanted
			}
		}
		parent[list] = append(listOf(parent, list), object{"id": id})
	}
}

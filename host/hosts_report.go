package host

import (
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// hostKind is the kind of the changes to servers that exist already.
const hostKind = "host"

func resetChange(host state.Host) Change {
	return Change{Action: ActionDelete, Kind: hostKind, Name: host.Name, Fields: []Field{}, Reason: printable("its server at " + host.SSH().Address + " is reset")}
}

func textField(name, was, now string) Field {
	quoted := func(text string) json.RawMessage {
		data, _ := json.Marshal(text) // a string always encodes
		return printableJSON(data)
	}
	field := Field{Name: name, New: quoted(now)}
	if was != "" {
		field.Old = quoted(was)
	}
	return field
}

// hostChanges lists the servers that are reset, those that have moved, and those that are claimed.
func (o *operation) hostChanges(q *sequence) (changes []Change) {
	r := o.state.Roster
	claimed := roster.Claimed(r)
	for _, machine := range slices.Concat(r.Retired, r.Machines) {
		step, retires := q.retired[machine.Name]
		switch host := machine.Host; {
		case host == nil || !claimed[machine.Name]:
		case retires || r.Find(machine.Name) == nil:
			change := resetChange(*host)
			change.Step = step
			changes = append(changes, change)
		case host.MovedFrom != "":
			changes = append(changes, Change{Action: ActionUpdate, Kind: hostKind, Name: host.Name, Fields: []Field{textField("address", host.MovedFrom, host.SSH().Address)}})
		}
	}
	for _, machine := range o.future.Roster.Machines {
		if host := machine.Host; host != nil && machine.Stage == state.Named {
			changes = append(changes, Change{
				Action: ActionCreate, Kind: hostKind, Name: host.Name, Step: q.added[host.Name], Reason: "its server is checked, and marked as the cluster's",
				Fields: []Field{textField("address", "", host.SSH().Address), textField("user", "", host.User)},
			})
		}
	}
	return changes
}

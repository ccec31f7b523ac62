package main

import (
	"slices"

	"github.com/slipway/slipway/sdk"
)

// pageSize keeps a page of VMs, whose guests list many interfaces, well below the limit on replies.
const pageSize = 250

// query asks the property collector for some properties of some objects.
type query struct {
	Wanted  []properties `xml:"propSet"`
	Objects []root       `xml:"objectSet"`
	// SkipMissing leaves out an object that is gone, which would otherwise fail the whole.
	SkipMissing bool `xml:"reportMissingObjectsInResults"`
}

type properties struct {
	Type  string   `xml:"type"`
	Paths []string `xml:"pathSet"`
}

type root struct {
	Object ref        `xml:"obj"`
	Skip   bool       `xml:"skip"`
	Follow *traversal `xml:"selectSet"`
}

type traversal struct {
	Kind string `xml:"xsi:type,attr"`
	Type string `xml:"type"`
	Path string `xml:"path"`
	Skip bool   `xml:"skip"`
}

func ask(wanted ...properties) *query { return &query{Wanted: wanted, SkipMissing: true} }

// of adds an object, unless its ID is empty.
func (q *query) of(object ref) *query { return q.add(root{Object: object}) }

// below adds the objects that a property of one refers to.
func (q *query) below(object ref, path string) *query {
	return q.add(root{Object: object, Skip: true, Follow: &traversal{Kind: "TraversalSpec", Type: object.Type, Path: path}})
}

func (q *query) add(r root) *query {
	if r.Object.ID != "" && !slices.Contains(q.Objects, r) {
		q.Objects = append(q.Objects, r)
	}
	return q
}

// object has those of the properties asked for that are set.
type object struct {
	Ref        ref              `select:"obj"`
	Properties map[string]value `select:"propSet" key:"name" value:"val"`
	Faults     []fault          `select:"missingSet/fault"`
}

// value is a property of any of the types that the plugin reads.
type value struct {
	Text    string     `select:"."`
	Refs    []ref      `select:"ManagedObjectReference"`
	NICs    []guestNIC `select:"GuestNicInfo"`
	Devices []device   `select:"VirtualDevice"`
	fault
	// Volumes are the faults in the result of a task of Cloud Native Storage.
	Volumes []fault `select:"volumeResults/fault"`
}

func (o object) text(path string) string { return o.Properties[path].Text }

// objects are by reference. One that is gone is not there, and reads as the zero object.
type objects map[ref]object

func (o object) exists() bool { return o.Ref.ID != "" }

// run reads all pages at once, since the token of the next dies with the login.
func (q *query) run() (objects, error) {
	type page struct {
		Token   string   `select:"token"`
		Objects []object `select:"objects"`
	}
	if len(q.Objects) == 0 {
		return nil, nil
	}
	all, err := sdk.AllPages(func(token string) ([]object, string, error) {
		if token == "" {
			p, err := call[page]("RetrievePropertiesEx", struct {
				method
				Query *query `xml:"specSet"`
				Most  int    `xml:"options>maxObjects"`
			}{method{propertyCollector}, q, pageSize})
			return p.Objects, p.Token, err
		}
		p, err := call[page]("ContinueRetrievePropertiesEx", struct {
			method
			Token string `xml:"token"`
		}{method{propertyCollector}, token})
		if faultOf(err) != "" {
			err = sdk.Retry("vCenter has dropped the rest of a list (%s)", faultOf(err))
		}
		return p.Objects, p.Token, err
	})
	found := objects{}
	for _, o := range all {
		// What cannot be read must not pass for what is not set.
		if i := slices.IndexFunc(o.Faults, func(f fault) bool { return f.Type != faultGone }); i >= 0 {
			return nil, o.Faults[i].explain("reading " + o.Ref.ID)
		} else if len(o.Faults) == 0 {
			found[o.Ref] = o
		}
	}
	return found, err
}

package gcpsim

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"time"
)

// patience is how long an operation runs that nobody asks after.
const patience = 500 * time.Millisecond

type operation struct {
	Object
	began time.Time
	// seen says that it has been shown as running. It ends when it is next asked after.
	seen   bool
	target *item
	// effect ends it, and undo, which may be nil, follows a failure.
	effect func() *refusal
	undo   func()
}

// begin starts an operation on the resource at a path.
func (c *Cloud) begin(r request, verb, at string, effect func() *refusal, undo func()) (any, *refusal) {
	name, target := fmt.Sprintf("operation-%013d", c.next()), c.items[at]
	own := path.Dir(path.Dir(at)) + "/operations/" + name
	op := &operation{began: time.Now(), target: target, effect: effect, undo: undo, Object: Object{
		"kind": "compute#operation", "name": name, "operationType": verb, "status": "RUNNING", "targetLink": linkBase + at, "selfLink": linkBase + own,
	}}
	key := verb + " " + kindOf(at)
	if codes := c.conditions.Failures[key]; len(codes) > 0 {
		c.conditions.Failures[key] = codes[1:]
		op.effect = func() *refusal {
			return refuse(http.StatusServiceUnavailable, codes[0], "The operation on '%s' was made to fail.", at)
		}
	}
	target.busy, target.unusable = true, verb == "insert" || verb == "delete"
	c.operations[own], c.unfinished = op, append(c.unfinished, op)
	if id := r.query.Get("requestId"); id != "" {
		op.Object["clientOperationId"], c.byRequest[id] = id, op
	}
	return op.Object, nil
}

func (c *Cloud) finish(op *operation) *refusal {
	c.unfinished = slices.DeleteFunc(c.unfinished, func(other *operation) bool { return other == op })
	op.target.busy, op.target.unusable, op.Object["status"] = false, false, "DONE"
	err := op.effect()
	if err != nil {
		op.Object["httpErrorStatusCode"] = err.status
		op.Object["error"] = Object{"errors": []Object{{"code": err.reason, "message": err.message}}}
		if op.undo != nil {
			op.undo()
		}
	}
	return err
}

func (c *Cloud) finishOverdue() {
	for len(c.unfinished) > 0 && time.Since(c.unfinished[0].began) > patience {
		c.finish(c.unfinished[0])
	}
}

func (c *Cloud) finishAll() {
	for len(c.unfinished) > 0 {
		c.finish(c.unfinished[0])
	}
}

func (c *Cloud) show(op *operation) Object {
	if op.seen && op.Object["status"] != "DONE" {
		c.finish(op)
	}
	op.seen = true
	return op.Object
}

func (c *Cloud) showOperations(dir string, wanted func(name string) bool) (all []Object) {
	for _, at := range slices.Sorted(maps.Keys(c.operations)) {
		if path.Dir(at) == dir && wanted(path.Base(at)) {
			all = append(all, c.show(c.operations[at]))
		}
	}
	return all
}

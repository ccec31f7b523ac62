package azuresim

import "net/http"

// operation is a write that Azure has accepted.
type operation struct {
	on *resource
	// byStatus says that it is followed by Location.
	byStatus bool
	effect   func()
	failure  *refusal
	done     bool
}

func (c *Cloud) failureDue(r call, k *kind) bool {
	return !r.backstage && len(c.conditions.Failures[r.Method+" "+k.name]) > 0
}

// begin starts an operation, and names it in the reply as the resource's provider does.
func (c *Cloud) begin(r call, on *resource, state string, effect func()) *operation {
	id := c.guid()
	o := &operation{on: on, effect: effect, byStatus: c.conditions.OnlyLocation || on.kind == resourceGroups}
	if key := r.Method + " " + on.kind.name; c.failureDue(r, on.kind) {
		o.failure = invalid(c.conditions.Failures[key][0], "The operation was made to fail.")
		c.conditions.Failures[key] = c.conditions.Failures[key][1:]
	}
	on.state, on.busy, c.operations[id] = state, o, o
	base, query := "http://"+r.Host+Subscription, "?api-version="+r.URL.Query().Get("api-version")
	provider := base + "/providers/" + on.kind.namespace + "/locations/" + text(on.body, "location")
	switch {
	case r.backstage:
		c.finish(o)
	case on.kind == resourceGroups:
		r.reply.Set("Location", base+"/operationresults/"+id+query)
	case o.byStatus:
		r.reply.Set("Location", provider+"/operationResults/"+id+query)
	default:
		r.reply.Set("Azure-AsyncOperation", provider+"/operations/"+id+query)
	}
	return o
}

// finish does nothing for nil. A failure leaves the resource there, in the state Failed.
func (c *Cloud) finish(o *operation) {
	if o == nil || o.done {
		return
	}
	o.done, o.on.busy, o.on.state = true, nil, "Succeeded"
	if o.failure != nil {
		o.on.state = "Failed"
	} else if o.effect != nil {
		o.effect()
	}
}

func (c *Cloud) report(r call, id string) (int, any, *refusal) {
	o := c.operations[id]
	if o == nil {
		return 0, nil, refuse(http.StatusNotFound, "NotFound", "The operation %s was not found.", id)
	}
	defer c.finish(o)
	switch {
	case o.byStatus && !o.done:
		r.reply.Set("Location", "http://"+r.Host+r.URL.RequestURI())
		return http.StatusAccepted, nil, nil
	case o.byStatus:
		return http.StatusOK, nil, o.failure
	case !o.done:
		return http.StatusOK, Object{"status": "InProgress"}, nil
	case o.failure != nil:
		return http.StatusOK, Object{"status": "Failed", "error": o.failure.body()}, nil
	}
	return http.StatusOK, Object{"status": "Succeeded"}, nil
}

package capability

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

type shareKey struct{}

// shares holds reads by what was asked.
type shares struct{ reads sync.Map }

type readKey struct {
	endpoint      *endpoint
	path, request string
}

// sharedRead is a read that is in flight, or that succeeded.
type sharedRead struct {
	done  chan struct{}
	reply *reply
	err   error
	// abandoned says that the call that sent it ended first.
	abandoned bool
}

// ShareReads returns a context under which identical reads are sent once, whatever
// they select. Calls that wait for a read get its outcome, but only a success is
// kept for later ones. Create, update and delete always read afresh.
func ShareReads(ctx context.Context) context.Context {
	return context.WithValue(ctx, shareKey{}, &shares{})
}

// lostPlace are the statuses with which clouds refuse a cursor that has expired, or
// whose item has been deleted.
var lostPlace = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusGone}

// forgetPages drops the reads of a refused one's path. A list that is begun again would
// else be led by the same pages to the same cursor.
func (s *shares) forgetPages(refused readKey) {
	for key := range s.reads.Range {
		if key := key.(readKey); key.endpoint == refused.endpoint && key.path == refused.path {
			s.reads.Delete(key)
		}
	}
}

// share is follow, unless another call has made the same read.
func (c *Call) share(ctx context.Context, r *request) (*reply, error) {
	shared, ok := ctx.Value(shareKey{}).(*shares)
	if !ok || c.access >= useWrites || r.stateful {
		return c.follow(ctx, r)
	}
	key := readKey{r.endpoint, r.url.Path, fmt.Sprintf("%s %q %q %q", r.method, r.url, r.header, r.body)}
	for {
		entry, waiting := shared.reads.LoadOrStore(key, &sharedRead{done: make(chan struct{})})
		read := entry.(*sharedRead)
		forget := func() { shared.reads.CompareAndDelete(key, read) }
		c.forget = append(c.forget, forget)
		if !waiting {
			read.reply, read.err = c.follow(ctx, r)
			read.abandoned = read.err != nil && (ctx.Err() != nil || errors.Is(read.err, context.Canceled))
			if read.err != nil || !read.reply.ok() {
				forget()
			}
			if read.err == nil && slices.Contains(lostPlace, read.reply.Status) {
				shared.forgetPages(key)
			}
			close(read.done)
			return read.reply, read.err
		}
		resume := c.clock.pause()
		select {
		case <-read.done:
		case <-ctx.Done():
		}
		resume()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !read.abandoned {
			return read.reply, read.err
		}
	}
}

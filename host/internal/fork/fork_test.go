package fork

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAPanicReachesWhoeverWaits(t *testing.T) {
	group, ctx := WithContext(t.Context())
	group.Go(func() error { <-ctx.Done(); return ctx.Err() })
	group.Go(func() error { panic("on purpose") })
	defer func() {
		if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "on purpose\n") || !strings.Contains(got, "fork_test.go") {
			t.Errorf("got %s", got)
		}
	}()
	_ = group.Wait()
}

func TestTheFirstErrorStands(t *testing.T) {
	for range 1000 {
		first := errors.New("first")
		group, ctx := WithContext(t.Context())
		group.Go(func() error { <-ctx.Done(); return ctx.Err() })
		group.Go(func() error { return first })
		if err := group.Wait(); !errors.Is(err, first) {
			t.Fatalf("got %v", err)
		}
	}
}

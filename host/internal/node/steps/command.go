package steps

import "context"

type command struct{ job }

func (c command) satisfied(ctx context.Context) bool {
	if unless := c.step.Command.Unless; len(unless) > 0 {
		_, ok := query(ctx, unless...)
		return ok
	}
	return c.stamped()
}

func (c command) apply(ctx context.Context, _ string) error {
	if err := c.exec(ctx, c.step.Command.Args...); err != nil {
		return err
	}
	return c.writeStamp()
}

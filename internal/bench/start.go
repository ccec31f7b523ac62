package main

import (
	"context"
	"errors"
	"fmt"
)

// judgeStart times the commands that a user expects to answer at once. It validates with the largest plugin.
func judgeStart(ctx context.Context, slipway string) error {
	p, err := newProject(slipway)
	if err != nil {
		return err
	}
	defer p.remove()
	for _, args := range [][]string{{"init", "aws"}, {"validate"}} {
		if _, err := p.measure(ctx, args...); err != nil {
			return err
		}
	}
	settle()
	help, err1 := repeat(21, func() (cost, error) { return p.measure(ctx, "--help") })
	validate, err2 := repeat(21, func() (cost, error) { return p.measure(ctx, "validate") })
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	fmt.Printf("--help:   %s\nvalidate: %s\n", help, validate)
	return errors.Join(
		judge("milliseconds for --help", 1000*help.Seconds, 50),
		judge("milliseconds for validate, with a warm cache", 1000*validate.Seconds, 250))
}

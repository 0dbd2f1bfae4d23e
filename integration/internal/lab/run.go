package lab

import (
	"context"
	"errors"
	"fmt"
	"runtime"
)

// Run lends a lab to a program that is not a test, and returns what would have failed one.
func (p *Pool) Run(ctx context.Context, play func(*Lab), changes ...Setting) error {
	var outcome outcome
	l, err := p.Open(ctx, &outcome, changes...)
	if err != nil {
		return err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		play(l)
	}()
	<-done
	return errors.Join(outcome.err, l.Close())
}

type outcome struct{ err error }

func (*outcome) Helper() {}

func (o *outcome) Fatal(args ...any) {
	o.err = errors.New(fmt.Sprint(args...))
	runtime.Goexit()
}

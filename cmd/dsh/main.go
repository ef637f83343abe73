// Command dsh is a coding agent whose writes go through the dshfs guard. root.go has its flags, and frontends.go
// chooses the front end that they ask for.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/internal/agent/core/script"
	"github.com/dshfs/dshfs/internal/plain"
)

// shutdownLimit is how long a signal waits for tools to stop and the log to close.
const shutdownLimit = 5 * time.Second

// signalled is the cause of a cancellation, and the exit status that a shell expects for it.
type signalled int

func (signalled) Error() string { return "interrupted; dsh --continue carries on" }

func main() {
	script.ServeHelper()
	if err := newRoot(config.TakeEnv()).Execute(); err != nil {
		warn(err.Error())
		status, ok := errors.AsType[signalled](err)
		if !ok {
			status = 1
		}
		os.Exit(int(status))
	}
}

func warn(message string) { fmt.Fprintln(os.Stderr, "dsh:", plain.Text(message)) }

// cancelOnSignal cancels at the first signal. It exits at the second, or if stopping takes too long.
func cancelOnSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		status := 128 + int((<-signals).(syscall.Signal))
		cancel(signalled(status))
		select {
		case <-signals:
		case <-time.After(shutdownLimit):
		}
		os.Exit(status)
	}()
	return ctx
}

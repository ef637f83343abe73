package model

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/dshfs/dshfs/sessionlog"
)

// RetryPolicy decides whether and when a failed request is sent again.
type RetryPolicy struct {
	MaxRetries      int   `yaml:"maxRetries"`
	InitialDelayMs  int64 `yaml:"initialDelayMs"`
	MaxDelayMs      int64 `yaml:"maxDelayMs"`
	MaxRetryAfterMs int64 `yaml:"maxRetryAfterMs"` // a server that asks for longer is not retried
}

// fewRetries is for failures that usually mean a wrong set-up: nothing listens, or the server cannot parse its model's
// calls.
const fewRetries = 2

// Limit is how often a failure of this kind is retried.
func (p RetryPolicy) Limit(f *sessionlog.Failure) int {
	if f.RetryAfterMs > p.MaxRetryAfterMs {
		return 0
	}
	switch f.Code {
	case Unreachable, BrokenCall:
		return min(p.MaxRetries, fewRetries)
	case EmptyResponse, RateLimit, Server, Timeout, Transport, StreamClosed:
		return p.MaxRetries
	}
	return 0
}

// Delay is the wait before retry n, counting from 1.
func (p RetryPolicy) Delay(f *sessionlog.Failure, n int) time.Duration {
	ms := float64(f.RetryAfterMs)
	if ms == 0 {
		backoff := min(p.InitialDelayMs<<min(n-1, 20), p.MaxDelayMs)
		jitter := 0.9 + 0.2*rand.Float64()
		ms = float64(backoff) * jitter
	}
	return time.Duration(ms) * time.Millisecond
}

// Sleep waits, and returns early with the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
